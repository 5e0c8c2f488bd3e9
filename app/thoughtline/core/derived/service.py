"""A process's one embedding model, which may be off, still downloading, or broken."""

import asyncio
import functools
import logging
import threading
from collections.abc import Callable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

from thoughtline.core import ids, text
from thoughtline.core.derived import model as models
from thoughtline.core.derived.matrix import Matrix, Similarities
from thoughtline.core.derived.model import Model
from thoughtline.db import Database
from thoughtline.models import Caller

log = logging.getLogger(__name__)

T = TypeVar("T")

OFF = "none"
QUERY_CHARS = 1_000
MATRIX_BYTES = 100_000_000
NO_RUNTIME = "onnxruntime is not installed, as it is not built for every system and Python"


class Meaning:
    """Without a model, its answers are None, and callers go by words alone."""

    def __init__(self, name: str = OFF) -> None:
        self.name = name
        self.fault: str | None = None
        """Why the model could not be loaded."""
        self._model: Model | None = None
        self._loading: asyncio.Task[None] | None = None
        self._matrices: dict[int, Matrix] = {}
        self._queries = ThreadPoolExecutor(1, thread_name_prefix="queries")

    @property
    def is_off(self) -> bool:
        return self.name.lower() == OFF

    async def model(self) -> Model | None:
        """Loads the model on first use, if it is on this machine. It never waits for a download."""
        if not self.is_off:
            self._loading = self._loading or asyncio.create_task(self._load())
            await asyncio.shield(self._loading)
        return self._model

    async def downloaded_model(self) -> Model | None:
        if await self.model() or self.is_off or self.fault:
            return self._model
        log.info("downloading the embedding model %s", self.name)
        download = functools.partial(models.find, self.name, download=True)
        try:
            await _on_daemon_thread(download)
        except Exception as error:
            self._give_up("downloaded", error)
        else:
            await self._load()
        return self._model

    async def similarities(self, db: Database, caller: Caller, said: str) -> Similarities | None:
        said = said[:QUERY_CHARS]
        model = await self.model()
        if model is None or not model.can_read(said):
            return None
        matrix = self._matrix(caller.workspace_id, model)
        await matrix.refresh(db)
        if not matrix.count(caller.member):
            return None
        return await self._embedding(lambda: matrix.compare(said, caller.member))

    async def compare(self, said: str, texts: Mapping[str, str]) -> dict[str, float]:
        """How alike `said` is to each of a few `texts`. Empty unless the model can read all."""
        said = said[:QUERY_CHARS]
        model = await self.model()
        if model is None or not all(map(model.can_read, [said, *texts.values()])):
            return {}

        def similarities() -> dict[str, float]:
            return {key: model.similarity(said, texts[key]) for key in texts}

        return await self._embedding(similarities) or {}

    def forget(self, workspace_id: int, session_id: str) -> None:
        if matrix := self._matrices.get(workspace_id):
            matrix.remove(ids.search_key(session_id))

    def _matrix(self, workspace_id: int, model: Model) -> Matrix:
        """Drops the least recently used matrices of other workspaces when memory is short."""
        matrix = self._matrices.pop(workspace_id, None) or Matrix(workspace_id, model)
        room = max(MATRIX_BYTES - matrix.size, 0)
        while sum(other.size for other in self._matrices.values()) > room:
            del self._matrices[next(iter(self._matrices))]
        self._matrices[workspace_id] = matrix
        return matrix

    async def _load(self) -> None:
        try:
            if not models.has_runtime():
                raise ImportError(NO_RUNTIME)
            if files := await self._on_thread(lambda: models.find(self.name, download=False)):
                self._model = await self._on_thread(lambda: Model(files))
        except Exception as error:  # The libraries raise plain `Exception` for a damaged file.
            self._give_up("loaded", error)

    def _give_up(self, action: str, error: Exception) -> None:
        cause = text.line(str(error) or type(error).__name__, 300).rstrip(".")
        self.fault = f"the embedding model {self.name} could not be {action}: {cause}."
        log.warning("%s Search and recall go by words alone.", self.fault)

    async def _embedding(self, work: Callable[[], T]) -> T | None:
        try:
            return await self._on_thread(work)
        except Exception as error:
            log.warning("embedding a query failed with %s", type(error).__name__)
            return None

    async def _on_thread(self, work: Callable[[], T]) -> T:
        return await asyncio.get_running_loop().run_in_executor(self._queries, work)


async def _on_daemon_thread(work: Callable[[], T]) -> T:
    """A stopping process waits for a pool's threads, so a slow download must not run on one."""
    done: Future[T] = Future()
    done.set_running_or_notify_cancel()

    def run() -> None:
        try:
            done.set_result(work())
        except Exception as error:
            done.set_exception(error)

    threading.Thread(target=run, name="download", daemon=True).start()
    return await asyncio.wrap_future(done)
