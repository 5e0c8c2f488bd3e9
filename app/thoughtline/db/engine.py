"""From a URL to an open database."""

import contextlib
from collections.abc import AsyncIterator
from pathlib import Path

from thoughtline.db import schema
from thoughtline.db.database import Database
from thoughtline.errors import InvalidSetting
from thoughtline.settings import Settings


def create(settings: Settings, *, long_running: bool = False) -> Database:
    """Connects only when first used. `long_running` lifts the time limits, for long admin work."""
    url = settings.database.strip()
    scheme, _, rest = url.removeprefix("jdbc:").partition("://")
    # Each driver is imported only when chosen, to keep a worker small.
    match scheme.partition("+")[0].lower():
        case "postgresql" | "postgres":
            from thoughtline.db.postgres import Postgres

            return Postgres(url, pool_size=settings.pool_size, long_running=long_running)
        case "sqlite" if rest.startswith("/") and rest[1:] not in ("", ":memory:"):
            from thoughtline.db.sqlite import Sqlite

            return Sqlite(Path(rest[1:]).expanduser().absolute(), long_running=long_running)
    raise InvalidSetting(
        "THOUGHTLINE_DATABASE_URL must look like postgresql://user:password@host:5432/name "
        "or sqlite:///path/to/file.db. Unset it to use the embedded database."
    )


@contextlib.asynccontextmanager
async def connect(settings: Settings, *, long_running: bool = False) -> AsyncIterator[Database]:
    """An open database whose schema is current."""
    db = create(settings, long_running=long_running)
    try:
        await schema.migrate(db)
        yield db
    finally:
        await db.close()
