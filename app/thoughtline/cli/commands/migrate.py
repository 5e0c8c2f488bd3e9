from thoughtline.cli import target
from thoughtline.cli.target import Use


def migrate() -> None:
    """Bring the database's schema up to date. `serve` does this too."""
    from thoughtline.db import schema

    with target.database(Use.ADD) as local:
        print(f"{local.db.name} is up to date, at schema {local.run(schema.revision)}.")
