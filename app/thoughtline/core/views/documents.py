"""A whole session for a reader, with the mark that applies to its answer."""

from dataclasses import replace

from thoughtline.core.findings import marks
from thoughtline.core.log import reading, sessions, visibility
from thoughtline.db import Tx, snapshots
from thoughtline.models import Caller, Transcript


@snapshots
def transcript(tx: Tx, caller: Caller, session_id: str, *, is_kept: bool = False) -> Transcript:
    """A document is passed on, so a shared session's owes nothing to a private one.

    One that `is_kept` here names no source of its mark, since that may be made private later.
    """
    stored = sessions.resolve(tx, caller, session_id)
    reader = caller if stored.private_to else visibility.any_teammate(caller)
    session = marks.applied(tx, reader, [stored])[stored.id]
    if is_kept and session.mark and session.mark != stored.mark:
        reason = "It repeats an answer that has this mark."
        session = replace(session, mark=replace(session.mark, reason=reason, replaced_by=None))
    return Transcript(session, reading.all_steps(tx, caller, stored))
