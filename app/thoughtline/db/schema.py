"""Brings a database's schema up to date, and refuses one that is newer than this code."""

from pathlib import Path

import sqlalchemy as sa

from thoughtline.db import postgres_privileges, tables
from thoughtline.db.database import Database, reads, writes
from thoughtline.db.transaction import Tx
from thoughtline.errors import StorageError, UnsupportedSchema

_PACKAGE = Path(__file__).parent.parent
# A wheel carries the migrations inside the package. A checkout has them at its root.
_PACKAGED = _PACKAGE / "migrations"
MIGRATIONS = _PACKAGED if _PACKAGED.is_dir() else _PACKAGE.parent.parent / "alembic"
# Every release's database has these tables. Any application that uses Alembic has the first.
_SIGNATURE = {"alembic_version", "search_postings"}


def known_revisions() -> list[str]:
    """Oldest first. A migration's file name starts with its revision."""
    return sorted(path.name.partition("_")[0] for path in MIGRATIONS.glob("versions/[0-9]*.py"))


@reads
def differences(tx: Tx) -> list[str]:
    """What would have to change for the database to match `tables`, in Alembic's words."""
    from alembic import autogenerate, migration

    context = migration.MigrationContext.configure(
        tx.connection, opts={"include_name": _is_not_a_foreign_table}
    )
    changes = autogenerate.compare_metadata(context, tables.metadata)
    # The changes to one column come as a list.
    flat = [each for change in changes for each in (change if type(change) is list else [change])]
    return [
        " ".join(name for part in change if isinstance(name := getattr(part, "name", part), str))
        for change in flat
    ]


def _is_not_a_foreign_table(name: str | None, kind: str, parents: object) -> bool:
    return kind != "table" or name in tables.metadata.tables


async def is_present(db: Database) -> bool:
    """Whether Thoughtline has its tables there. Asking creates nothing."""
    return not db.is_missing and await reads(_has_tables)(db)


@reads
def lacking_privileges(tx: Tx) -> str | None:
    """What would keep a server from using the tables, or from making or upgrading them."""
    if _has_tables(tx) and (lacking := postgres_privileges.lacking(tx, to_migrate=False)):
        return lacking
    return postgres_privileges.lacking(tx, to_migrate=True) if _is_behind(tx) else None


async def migrate(db: Database) -> bool:
    """Returns whether it migrated. Any number of processes may call this at once."""
    if not await is_behind(db):
        return False
    if lacking := await reads(postgres_privileges.lacking)(db, to_migrate=True):
        raise StorageError(f"the schema cannot be brought up to date: {lacking}")
    return await _upgrade(db)


@writes
def _upgrade(tx: Tx) -> bool:
    # Alembic is large, and most starts have no use for it.
    from alembic import command
    from alembic.config import Config

    tx.lock("migrations")
    if not _is_behind(tx):
        return False
    # Any other user of the tables would take them in another order, and could deadlock.
    if ours := sorted(tables.metadata.tables.keys() & sa.inspect(tx.connection).get_table_names()):
        tx.lock_tables(ours)
    config = Config(attributes={"connection": tx.connection})
    config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
    command.upgrade(config, "head")
    return True


def _has_tables(tx: Tx) -> bool:
    inspector = sa.inspect(tx.connection)
    present = {*inspector.get_table_names(), *inspector.get_view_names()}
    clashing = present & {"alembic_version", *tables.metadata.tables}
    if clashing and not clashing >= _SIGNATURE:
        raise UnsupportedSchema(
            f"the database holds another application's tables: {', '.join(sorted(clashing))}. "
            "Give Thoughtline a database of its own, or on Postgres a schema of its own, with "
            "?schema=NAME in THOUGHTLINE_DATABASE_URL. The database was not changed."
        )
    return bool(clashing)


def _revision(tx: Tx) -> str | None:
    """None if the database has never been migrated."""
    if not _has_tables(tx):
        return None
    found: str | None = tx.value(sa.text("SELECT version_num FROM alembic_version"))
    return found


def _is_behind(tx: Tx) -> bool:
    """Raises `UnsupportedSchema` if the schema is too new for this code."""
    current, known = _revision(tx), known_revisions()
    if current is None or current in known:
        return current != known[-1]
    raise UnsupportedSchema(
        f"the database has schema {current}, which this Thoughtline cannot run on: it knows only "
        f"up to {known[-1]}. Upgrade Thoughtline. The database was not changed."
    )


revision = reads(_revision)
is_behind = reads(_is_behind)
