"""One workspace's vectors in memory. They are scanned exactly, so both databases rank alike."""

import asyncio
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import numpy.typing as npt

from thoughtline.core.derived import cards
from thoughtline.core.derived.model import Model
from thoughtline.core.derived.scale import Vector
from thoughtline.db import Database

READ_AT_ONCE = 2_000
# A block of this many rows fits in the CPU's cache once it is widened to floats.
SCANNED_AT_ONCE = 256
NEAREST = 100

_SHARED, _NOBODY = 0, -1


class Similarities(NamedTuple):
    """The cosine of one text with each session of a workspace, on the default model's scale."""

    nearest: dict[int, float]
    """By search key, best first. Imported history takes no place from a member's session."""
    scores: Vector
    rows: Mapping[int, int]

    def of(self, search_key: int) -> float | None:
        """None for a session that has no vector."""
        row = self.rows.get(search_key, len(self.scores))
        return float(self.scores[row]) if row < len(self.scores) else None


class Matrix:
    def __init__(self, workspace_id: int, model: Model) -> None:
        self._workspace_id = workspace_id
        self._model = model
        self._vectors: npt.NDArray[np.int8] = np.zeros((0, model.dimensions), np.int8)
        self._audiences: dict[str | None, int] = {None: _SHARED}
        self._audience_of_row: npt.NDArray[np.int32] = np.zeros(0, np.int32)
        self._is_own: npt.NDArray[np.bool_] = np.zeros(0, np.bool_)
        self._keys: list[int] = []
        self._rows: dict[int, int] = {}
        self._last_id = 0
        self._refreshing = asyncio.Lock()

    @property
    def size(self) -> int:
        return self._vectors.nbytes

    def count(self, member: str) -> int:
        """How many of the sessions that `member` may see have a vector."""
        return int(np.count_nonzero(self._seen_by(member, len(self._keys))))

    async def refresh(self, db: Database) -> None:
        """Reads the vectors that any process has stored since the last time."""
        async with self._refreshing:
            while rows := await cards.newer(db, self._workspace_id, self._last_id, READ_AT_ONCE):
                for _, key, model, vector, private_to, is_own in rows:
                    if vector and model == self._model.fingerprint:
                        self._put(key, vector, private_to, bool(is_own))
                    else:
                        self.remove(key)
                self._last_id = rows[-1][0]
                if len(rows) < READ_AT_ONCE:
                    break

    def remove(self, search_key: int) -> None:
        """Leaves a row of zeros, because a scan on another thread relies on the rows' order."""
        if (row := self._rows.pop(search_key, None)) is not None:
            self._audience_of_row[row], self._vectors[row] = _NOBODY, 0

    def _put(self, search_key: int, vector: bytes, private_to: str | None, is_own: bool) -> None:
        row = self._rows.setdefault(search_key, len(self._keys))
        if row == len(self._vectors):
            more = row // 4 + 64
            self._vectors = np.pad(self._vectors, ((0, more), (0, 0)))
            self._audience_of_row = np.pad(self._audience_of_row, (0, more))
            self._is_own = np.pad(self._is_own, (0, more))
        self._is_own[row] = is_own
        self._audience_of_row[row] = self._audiences.setdefault(private_to, len(self._audiences))
        self._vectors[row] = np.frombuffer(vector, np.int8)
        if row == len(self._keys):
            self._keys.append(search_key)

    def _seen_by(self, member: str, count: int) -> npt.NDArray[np.bool_]:
        own = self._audiences.get(member, _SHARED)
        return np.isin(self._audience_of_row[:count], [_SHARED, own])

    def compare(self, said: str, member: str) -> Similarities:
        """Blocks, so it belongs on a thread. What `member` may not see has no part in it."""
        count = len(self._keys)
        stored = self._vectors[:count]
        query, offset = self._model.scale.of_packed(self._model.embed_query(said))
        scores = np.empty(count, np.float32)
        for start in range(0, count, SCANNED_AT_ONCE):
            block = slice(start, start + SCANNED_AT_ONCE)
            scores[block] = stored[block].astype(np.float32) @ query + offset
        scores[~self._seen_by(member, count)] = 0
        best: list[int] = []
        for rows in map(np.flatnonzero, (self._is_own[:count], ~self._is_own[:count])):
            cut = len(rows) > NEAREST
            best.extend(rows[np.argpartition(-scores[rows], NEAREST)[:NEAREST]] if cut else rows)
        ranked = sorted(((float(scores[row]), self._keys[row]) for row in best), reverse=True)
        nearest = {key: score for score, key in ranked if score > 0}
        return Similarities(nearest, scores, self._rows)
