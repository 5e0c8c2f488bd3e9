"""Which texts an English model can read, and whether much of a workspace is beyond it."""

import re

import sqlalchemy as sa

from thoughtline.db import Tx, reads, tables

MOST_NON_ASCII_LETTERS = 0.2
SESSIONS_SAMPLED = 200
LEAST_UNREAD = 5
LEAST_SHARE_UNREAD = 0.2

WORD = re.compile(r"[^\W\d_]+")
_ENGLISH = re.compile("the|of|and|to|is|are|for|with|not|that|when|why|it|after|from|on|by|but")
_FOREIGN = re.compile(
    "der|die|das|den|dem|und|ist|nicht|eine?|mit|wird|warum|nach|beim?|auf|im|zu|von"
    "|le|la|les|des|du|est|une?|pas|pour|dans|sur|avec|el|los|las|del|de|en|una|que|por|para|con|se"
    "|il|di|che|non|della|um|uma|em|da|het|een|niet|van|och|inte|att|nie|jest|bir|ve|yang|tidak"
)


def is_english(said: str) -> bool:
    words = WORD.findall(said.lower())
    letters = "".join(words)
    non_ascii = len(letters) - len(letters.encode("ascii", "ignore"))
    english = sum(bool(_ENGLISH.fullmatch(word)) for word in words)
    foreign = sum(not word.isascii() or bool(_FOREIGN.fullmatch(word)) for word in words)
    return non_ascii < MOST_NON_ASCII_LETTERS * len(letters) and foreign <= english


@reads
def advice(tx: Tx, fingerprint: str, only_id: int | None = None) -> list[str]:
    """What to tell an operator of each workspace whose latest work the model often cannot read."""
    cards, workspaces = tables.cards.c, tables.workspaces.c
    names = sa.select(workspaces.id, workspaces.name).order_by(workspaces.name)
    latest = sa.select(cards.model, sa.func.length(cards.vector))
    latest = latest.order_by(cards.id.desc()).limit(SESSIONS_SAMPLED)
    found = []
    for workspace_id, name in tx.rows(names.filter_by(id=only_id) if only_id else names):
        rows = tx.rows(latest.where(cards.workspace_id == workspace_id))
        sizes = [size for model, size in rows if model == fingerprint and size is not None]
        if (unread := sizes.count(0)) >= max(LEAST_UNREAD, LEAST_SHARE_UNREAD * len(sizes)):
            found.append(
                f"{unread} of the latest {len(sizes)} sessions in the workspace {name} are in a "
                "language that the model cannot read, so they are found by words alone. Set "
                "THOUGHTLINE_EMBEDDING_MODEL to a multilingual model: see docs/model.md."
            )
    return found
