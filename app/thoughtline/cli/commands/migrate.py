from typing import TYPE_CHECKING

from thoughtline.cli import target
from thoughtline.cli.target import Use

if TYPE_CHECKING:
    from thoughtline.db import Database
    from thoughtline.settings import Settings


def migrate() -> None:
    """Bring the database's schema up to date. `serve` does this too."""
    from thoughtline.db import schema

    async def describe(db: "Database", _: "Settings") -> str:
        return f"{db.name} is up to date, at schema {await schema.revision(db)}."

    print(target.on_database(describe, Use.ADD))
