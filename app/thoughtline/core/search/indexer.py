"""Moves queued documents into the search index."""

from thoughtline.db.database import Database


async def run_forever(db: Database) -> None:
    pass
