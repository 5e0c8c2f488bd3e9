"""The findings that name a file of the caller's project."""

import dataclasses
import re
from collections.abc import Collection

from thoughtline.core import paths, projects
from thoughtline.core.derived import bm25, cards, documents, postings
from thoughtline.core.retrieval import selection
from thoughtline.core.retrieval.closeness import Grade
from thoughtline.core.retrieval.selection import MOST_OF_HISTORY, POSTINGS_READ, READ, Related
from thoughtline.db import Tx
from thoughtline.models import Caller

MOST_PATHS = 10

_UNQUOTED_WORD = re.compile(r"""[^\s"'`“”‘’<>,;!?*]+""")
_LIKE_A_FILE = re.compile(r"[/\\.]\w|\wfile$")


def named_in(prose: str) -> list[str]:
    words = (word.lstrip("@([").rstrip(".:)]") for word in _UNQUOTED_WORD.findall(prose))
    return list(dict.fromkeys(filter(_LIKE_A_FILE.search, words)))[:MOST_PATHS]


def findings(
    tx: Tx, caller: Caller, named: Collection[str], *, own_ids: Collection[str] = ()
) -> list[Related]:
    """The newest few, members' before history. Each lists the named files before its others.

    One that was replaced comes after its correction, which need not name the file.
    """
    project = caller.current_project
    wanted = set(filter(None, (paths.within_repository(each, project) for each in named)))
    if not wanted:
        return []
    words = bm25.score(tx, caller, list(map(documents.file_term, wanted)), budget=POSTINGS_READ)
    versions = dict(map(postings.split, sorted(words.by_document)))
    outlines = cards.outlines(tx, caller, versions)
    here = [key for key in outlines if projects.are_same(outlines[key].project, project)]
    here.sort(key=lambda key: (outlines[key].is_own, outlines[key].updated_at))
    latest = {key: versions[key] for key in here[-2 * READ :]}
    found = []
    for key, (session, card) in cards.load(tx, caller, latest).items():
        # The index also has the findings that a later one has replaced.
        if session.id not in own_ids and not wanted.isdisjoint(card.files):
            files = sorted(card.files, key=lambda path: path not in wanted)
            shown = dataclasses.replace(card, files=files)
            found.append(Related(session, shown, Grade.SURE, versions[key]))
    found.sort(key=lambda each: (each.is_own, each.written_at), reverse=True)
    newest = found[: min(READ, sum(each.is_own for each in found) + MOST_OF_HISTORY)]
    told = (e for each in newest for e in [*selection.corrections(tx, caller, each), each])
    # A correction that names the file too is kept as it was found.
    as_found = {each.session.id: each for each in found}
    return selection.once(
        as_found.get(e.session.id, e) for e in told if e.session.id not in own_ids
    )
