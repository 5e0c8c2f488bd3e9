"""`thoughtline reindex`. It works on the database, server running or not."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from thoughtline.cli import target, terminal
from thoughtline.cli.options import OnlyWorkspace
from thoughtline.cli.target import Use
from thoughtline.core import text

if TYPE_CHECKING:
    from thoughtline.core.derived.service import Meaning
    from thoughtline.db import Database
    from thoughtline.settings import Settings


def reindex(workspace: OnlyWorkspace = None) -> None:
    """Rebuild the search index, the vectors and all else that is derived, while writes go on."""
    target.on_database(lambda db, own: _rebuild(db, own, workspace), Use.ADD)


async def _rebuild(db: "Database", own: "Settings", only: str | None) -> None:
    from thoughtline.core.accounts import accounts
    from thoughtline.core.derived import refresh
    from thoughtline.core.derived.service import Meaning
    from thoughtline.core.transfer import reindex

    names = [only] if only else [each.name for each in await accounts.list_workspaces(db)]
    ids = {name: (await accounts.operator(db, name, own.member)).workspace_id for name in names}
    meaning = Meaning(own.embedding_model)
    await _load_model(meaning)
    for name, workspace_id in ids.items():
        await reindex.repair(db, workspace_id, _progress(f"{name}: checked"))
        await refresh.start_over(db, workspace_id, keeps_vectors=not await meaning.model())
        report = _progress(f"{name}: refreshed")
        async for done, total in refresh.catch_up(db, meaning, workspace_id):
            report(done, total)
    terminal.inform(f"Reindexed {text.counted(len(ids), 'workspace')}.")


async def _load_model(meaning: "Meaning") -> None:
    if not (await meaning.model() or meaning.is_off or meaning.fault):
        terminal.inform(f"Downloading the embedding model {meaning.name}.")
    if await meaning.downloaded_model():
        return
    # `Meaning` has already logged its fault on stderr.
    cause = "THOUGHTLINE_EMBEDDING_MODEL is none" if meaning.is_off else "there is no model"
    terminal.inform(f"No vectors were made, because {cause}.")


def _progress(action: str) -> Callable[[int, int], None]:
    return terminal.progress(action, "session", to_the_end=True)
