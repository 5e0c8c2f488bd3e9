import contextlib

import pytest
import sqlalchemy as sa


@pytest.fixture
def statements():
    """`with statements() as sent:` collects the SQL that this process sends meanwhile."""

    @contextlib.contextmanager
    def collecting():
        sent = []

        def collect(connection, cursor, statement, *_):
            # Announcements are batched and sent apart from the write.
            if "pg_notify" not in statement:
                sent.append(statement)

        listeners = {"before_cursor_execute": collect, "begin": _noting_transactions(sent)}
        for event, listener in listeners.items():
            sa.event.listen(sa.Engine, event, listener)
        try:
            yield sent
        finally:
            for event, listener in listeners.items():
                sa.event.remove(sa.Engine, event, listener)

    return collecting


def _noting_transactions(sent):
    def note(connection):
        if "isolation_level" in connection.get_execution_options():
            sent.extend(["BEGIN", "COMMIT"])

    return note
