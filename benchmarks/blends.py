"""Gives a large history its cards, with vectors that the model would take most of an hour to make.

The model embeds a sample, and each session's vector is a blend of three of those. A scan costs the
same whatever the vectors hold.
"""

import numpy as np
import sqlalchemy as sa

from benchmarks import corpus
from thoughtline.core.derived import refresh, vectors
from thoughtline.core.derived.service import Meaning
from thoughtline.db import tables, writes
from thoughtline.settings import Settings

SAMPLE = 200

_sample = []


async def add(db):
    model = await Meaning(Settings.model_fields["embedding_model"].default).downloaded_model()
    if not _sample:
        authors = map(corpus.Author, range(SAMPLE))
        texts = (vectors.Texts(each.sentence(), each.paragraph()) for each in authors)
        _sample.extend(np.frombuffer(vectors.compute(model, each), np.int8) for each in texts)
    for workspace_id in {key[0] for key in await refresh.behind(db, None)}:
        async for _ in refresh.catch_up(db, Meaning(), workspace_id):
            pass
    await _store(db, model.fingerprint, np.array(_sample))


@writes
def _store(tx, model, sample):
    chance = np.random.default_rng(0)
    rows = [
        {"card": card, "vector": sample[chance.choice(SAMPLE, 3)].mean(0).astype(np.int8).tobytes()}
        for card in tx.values(sa.select(tables.cards.c.id))
    ]
    each = tables.cards.update().filter_by(id=sa.bindparam("card")).values(model=model)
    tx.connection.execute(each, rows)
