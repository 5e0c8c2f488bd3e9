"""The forms that browsers have sent. Whichever process claims one first is the one to act on it."""

from datetime import timedelta

from thoughtline.db import Row, Tx, reads, writes
from thoughtline.db.tables import sent_forms
from thoughtline.models import now

KEPT_FOR = timedelta(days=1)


def _find(tx: Tx, form_id: str) -> Row | None:
    """Its `result` is None while the process that claimed it is still at work."""
    return tx.row(sent_forms.select().filter_by(id=form_id))


find = reads(_find)


@writes
def claim(tx: Tx, form_id: str) -> bool:
    tx.lock(f"form {form_id}")
    if _find(tx, form_id):
        return False
    tx.run(sent_forms.insert().values(id=form_id, created_at=now()))
    return True


@writes
def finish(tx: Tx, form_id: str, result: bytes) -> None:
    tx.run(sent_forms.update().filter_by(id=form_id).values(result=result))


@writes
def release(tx: Tx, form_id: str) -> None:
    """For a form that changed nothing, and so may be sent again."""
    tx.run(sent_forms.delete().filter_by(id=form_id))
