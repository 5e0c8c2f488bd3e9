"""One workspace's vectors in memory. They are scanned exactly, so both databases rank alike."""

import asyncio
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import numpy.typing as npt

from thoughtline.core.meaning import cards, vectors
from thoughtline.core.meaning.model import Model, Vector
from thoughtline.db import Database

READ_AT_ONCE = 2_000
# A block of this many rows fits in the CPU's cache once it is widened to floats.
SCANNED_AT_ONCE = 256
NEAREST = 100
# A session that resembles the workspace's average is near every query, so that part is discounted.
AVERAGE_DISCOUNT = 0.3
# Shrinks the average of a small workspace, which would otherwise be one session's own vector.
PRIOR_SESSIONS = 20


class Similarities(NamedTuple):
    """How alike one text is to each session of a workspace: a cosine, less the discount."""

    nearest: dict[int, float]
    """By search key, best first."""
    scores: Vector
    rows: Mapping[int, int]

    def of(self, search_key: int) -> float | None:
        """None for a session that has no vector."""
        row = self.rows.get(search_key, len(self.scores))
        return float(self.scores[row]) if row < len(self.scores) else None


@dataclass(slots=True)
class _Audience:
    """The shared sessions, or one member's private ones."""

    private_to: str | None
    sum: npt.NDArray[np.int64]
    count: int = 0


class Matrix:
    def __init__(self, workspace_id: int, model: Model) -> None:
        self._workspace_id = workspace_id
        self._model = model
        self._vectors: npt.NDArray[np.int8] = np.zeros((0, model.dimensions), np.int8)
        self._audiences: list[_Audience] = []
        self._audience_of_row: npt.NDArray[np.int32] = np.zeros(0, np.int32)
        self._keys: list[int] = []
        self._rows: dict[int, int] = {}
        self._last_id = 0
        self._refreshing = asyncio.Lock()

    @property
    def size(self) -> int:
        return self._vectors.nbytes

    def count(self, member: str) -> int:
        """How many of the sessions that `member` may see have a vector."""
        return sum(each.count for each in self._audiences if each.private_to in (None, member))

    async def refresh(self, db: Database) -> None:
        """Reads the vectors that any process has stored since the last time."""
        async with self._refreshing:
            while rows := await cards.newer(db, self._workspace_id, self._last_id, READ_AT_ONCE):
                for _, key, model, vector, private_to in rows:
                    if vector and model == self._model.fingerprint:
                        self._put(key, vector, private_to)
                    else:
                        self.remove(key)
                self._last_id = rows[-1][0]
                if len(rows) < READ_AT_ONCE:
                    break

    def remove(self, search_key: int) -> None:
        """Leaves a row of zeros, because a scan on another thread relies on the rows' order."""
        if (row := self._rows.pop(search_key, None)) is not None:
            self._uncount(row)
            self._vectors[row] = 0

    def _put(self, search_key: int, vector: bytes, private_to: str | None) -> None:
        row = self._rows.setdefault(search_key, len(self._keys))
        if row < len(self._keys):
            self._uncount(row)
        elif row == len(self._vectors):
            more = row // 4 + 64
            self._vectors = np.pad(self._vectors, ((0, more), (0, 0)))
            self._audience_of_row = np.pad(self._audience_of_row, (0, more))
        number = self._audience_of_row[row] = self._audience_number(private_to)
        self._vectors[row] = np.frombuffer(vector, np.int8)
        self._audiences[number].sum += self._vectors[row]
        self._audiences[number].count += 1
        if row == len(self._keys):
            self._keys.append(search_key)

    def _uncount(self, row: int) -> None:
        audience = self._audiences[self._audience_of_row[row]]
        audience.sum -= self._vectors[row]
        audience.count -= 1

    def _audience_number(self, private_to: str | None) -> int:
        for number, audience in enumerate(self._audiences):
            if audience.private_to == private_to:
                return number
        self._audiences.append(_Audience(private_to, np.zeros(self._model.dimensions, np.int64)))
        return len(self._audiences) - 1

    def compare(self, said: str, member: str) -> Similarities:
        """Blocks, so it belongs on a thread. What `member` may not see has no part in it."""
        count = len(self._keys)
        stored = self._vectors[:count]
        seen = {n: a for n, a in enumerate(self._audiences) if a.private_to in (None, member)}
        total = sum(audience.sum for audience in seen.values())
        average = total / vectors.SCALE / (self.count(member) + PRIOR_SESSIONS)
        discounted = self._model.embed(said) - AVERAGE_DISCOUNT * average
        query = (discounted / vectors.SCALE).astype(np.float32)
        scores = np.empty(count, np.float32)
        for start in range(0, count, SCANNED_AT_ONCE):
            block = slice(start, start + SCANNED_AT_ONCE)
            scores[block] = stored[block].astype(np.float32) @ query
        scores[np.isin(self._audience_of_row[:count], list(seen), invert=True)] = 0
        best = np.argpartition(-scores, NEAREST)[:NEAREST] if count > NEAREST else range(count)
        ranked = sorted(((float(scores[row]), self._keys[row]) for row in best), reverse=True)
        nearest = {key: score for score, key in ranked if score > 0}
        return Similarities(nearest, scores, self._rows)
