"""`thoughtline reindex`. It works on the database, server running or not."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from thoughtline.cli import target, terminal
from thoughtline.cli.options import OnlyWorkspace
from thoughtline.cli.target import Use
from thoughtline.core import text

if TYPE_CHECKING:
    from thoughtline.core.meaning.service import Meaning
    from thoughtline.db import Database
    from thoughtline.settings import Settings


def reindex(workspace: OnlyWorkspace = None) -> None:
    """Rebuild the search index, the vectors and all else that is derived, while writes go on."""
    target.on_database(lambda db, own: _rebuild(db, own, workspace), Use.ADD)


async def _rebuild(db: "Database", own: "Settings", only: str | None) -> None:
    from thoughtline.core.accounts import accounts
    from thoughtline.core.index import staging
    from thoughtline.core.meaning import embedder, vectors
    from thoughtline.core.meaning.service import Meaning
    from thoughtline.core.transfer import reindex

    names = [only] if only else [each.name for each in await accounts.list_workspaces(db)]
    ids = {name: (await accounts.operator(db, name, own.member)).workspace_id for name in names}
    await reindex.discard(db, await staging.leftovers(db))
    for name, workspace_id in ids.items():
        await reindex.rebuild(db, workspace_id, _progress(f"{name}: indexed the words of"))

    meaning = Meaning(own.embedding_model)
    has_model = await _load_model(meaning)
    for name, workspace_id in ids.items() if has_model else ():
        await vectors.expire(db, workspace_id)
        report = _progress(f"{name}: embedded")
        async for done, total in embedder.catch_up(db, meaning, workspace_id):
            report(done, total)
    terminal.inform(f"Reindexed {text.counted(len(ids), 'workspace')}.")


async def _load_model(meaning: "Meaning") -> bool:
    if not (await meaning.model() or meaning.is_off or meaning.fault):
        terminal.inform(f"Downloading the embedding model {meaning.name}.")
    if await meaning.downloaded_model():
        return True
    # `Meaning` has already logged its fault on stderr.
    cause = "THOUGHTLINE_EMBEDDING_MODEL is none" if meaning.is_off else "there is no model"
    terminal.inform(f"No vectors were made, because {cause}.")
    return False


def _progress(action: str) -> Callable[[int, int], None]:
    return terminal.progress(action, "session", to_the_end=True)
