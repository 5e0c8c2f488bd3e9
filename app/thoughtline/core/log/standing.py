"""Whether a step still stands: it is not superseded, not resolved, and not on a dead end."""

from collections.abc import Iterable

import sqlalchemy as sa

from thoughtline.db import one_of
from thoughtline.db.tables import steps
from thoughtline.models import JsonObject, Session, Step

IS_CURRENT = sa.and_(steps.c.superseded_by.is_(None), steps.c.resolved_by.is_(None))
"""Neither superseded nor resolved. A query across sessions checks dead ends with `among`."""
STANDS = sa.and_(IS_CURRENT, sa.not_(one_of(steps.c.branch, "dead_ends")))
"""For a query on one session, with the parameter from `params`."""


def params(session: Session) -> JsonObject:
    return {"dead_ends": list(session.dead_ends())}


def among(session: Session, candidates: Iterable[Step]) -> list[Step]:
    dead_ends = session.dead_ends()
    current = (step for step in candidates if not (step.superseded_by or step.resolved_by))
    return [step for step in current if step.branch not in dead_ends]
