"""The mark that applies to a session's answer, for readers who need no more of its finding."""

from collections.abc import Iterable

from thoughtline.core.findings import echoes, loading
from thoughtline.db import Tx
from thoughtline.models import Caller, Session


def applied(tx: Tx, caller: Caller, wanted: Iterable[Session]) -> dict[str, Session]:
    """By id, each as its `Finding.session`. Few need their finding derived for that."""
    by_id = {session.id: session for session in wanted}
    heard = echoes.heard(tx, caller, by_id)

    def may_differ(session: Session) -> bool:
        if session.mark:
            return session.mark.kind == "confirmed"
        return any(
            each.original.mark and each.original.mark.is_warning for each in heard[session.id]
        )

    doubtful = list(filter(may_differ, by_id.values()))
    found = loading.load(tx, caller, doubtful) if doubtful else {}
    return by_id | {key: finding.session for key, finding in found.items()}
