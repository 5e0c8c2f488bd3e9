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


def reindex(workspace: OnlyWorkspace = None) -> None:
    """Rebuild the search index, the vectors and all else that is derived, while writes go on."""
    from thoughtline.core.derived.service import Meaning

    with target.database(Use.ADD) as local:
        callers = local.callers(workspace)
        meaning = Meaning(local.settings.embedding_model)
        local.loop.run(_load_model(meaning))
        for caller in callers:
            local.run(_rebuild, meaning, caller.workspace, caller.workspace_id)
    terminal.inform(f"Reindexed {text.counted(len(callers), 'workspace')}.")


async def _rebuild(db: "Database", meaning: "Meaning", name: str, workspace_id: int) -> None:
    from thoughtline.core.derived import refresh
    from thoughtline.core.transfer import reindex

    await reindex.repair(db, workspace_id, _progress(f"{name}: checked"))
    await refresh.start_over(db, workspace_id, keeps_vectors=not await meaning.model())
    report = _progress(f"{name}: refreshed")
    async for done, total in refresh.catch_up(db, meaning, workspace_id):
        report(done, total)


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
