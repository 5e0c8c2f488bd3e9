"""Chooses the sessions worth telling of. Answers outrank questions."""

from collections.abc import Collection
from datetime import timedelta
from typing import NamedTuple

from thoughtline.core import ids, projects, subjects
from thoughtline.core.derived import bm25, cards
from thoughtline.core.derived.cards import Card
from thoughtline.core.derived.matrix import Similarities
from thoughtline.core.log import marks
from thoughtline.core.retrieval.closeness import Closeness, Grade
from thoughtline.db import Tx
from thoughtline.models import Caller, MarkKind, Session, now

MOST = 3
# More cards are read than are told, since some turn out to be duplicates or to say nothing.
READ = 5
POSTINGS_READ = 1_500
# Scores that differ by less than this are about as close.
MARGIN = 0.1
STANDING: dict[MarkKind | None, int] = {"confirmed": 1, "outdated": -1, "wrong": -1}
IN_PROGRESS_FOR = timedelta(hours=1)


class Related(NamedTuple):
    session: Session
    card: Card
    is_sure: bool
    version: int
    """Where it matched, which tells apart the problems of a session that has several."""

    @property
    def is_in_progress(self) -> bool:
        is_recent = now() - self.session.updated_at < IN_PROGRESS_FOR
        return is_recent and not self.card.is_concluded

    @property
    def standing(self) -> int:
        return STANDING.get(self.session.mark.kind, 0) if self.session.mark else 0


def choose(
    tx: Tx,
    caller: Caller,
    gist: str,
    alike: Similarities | None,
    project: str | None,
    *,
    own_ids: Collection[str] = (),
    is_opening: bool = True,
) -> list[Related]:
    """`project` orders the sessions that are about as close. It makes none close or sure."""
    # Looking up a word's variants costs statements, and the model knows most of them.
    expanded = "" if alike else gist
    words = bm25.score(tx, caller, subjects.all_terms(gist), budget=POSTINGS_READ, query=expanded)
    own = set(map(ids.search_key, own_ids))
    close = Closeness(gist, words, alike, without=own, is_opening=is_opening)
    as_answers = _shortlist(tx, caller, close, project)
    as_questions = close.grades(as_answers)
    versions = {key: close.version(key) for key in as_answers}
    related = []
    for key, (session, card) in cards.load(tx, caller, versions).items():
        # A duplicate is graded by its own closeness, and its original is told in its place.
        told = ids.search_key(marks.original(tx, caller, session).id)
        if told != key:
            original = cards.load(tx, caller, {told: close.version(told)})
            session, card = original.get(told, (session, card))
        grade = as_answers[key] if card.is_answered else as_questions[key]
        if grade and not card.only_provokes and session.id not in own_ids:
            related.append(Related(session, card, grade is Grade.SURE, close.version(told)))
    return _best(related)


def _shortlist(tx: Tx, caller: Caller, close: Closeness, project: str | None) -> dict[int, Grade]:
    """The sessions whose cards are worth reading, best first, each graded as an answer."""
    scores = close.candidates()
    outlines = cards.outlines(tx, caller, scores) if scores else {}
    answered = {k for k, each in outlines.items() if each.is_answered and each.mark != "duplicate"}
    # Those who only ask the same question are no crowd for its answer.
    best = max((scores[key] for key in answered or scores), default=0)
    asking = {key for key in outlines.keys() - answered if scores[key] >= best - MARGIN}
    grades = close.grades((key for key in scores if key in outlines), apart_from=asking)

    def order(key: int) -> tuple[Grade, float]:
        is_here = bool(project) and projects.are_same(outlines[key].project, project)
        return grades[key], scores[key] + MARGIN * (is_here + STANDING.get(outlines[key].mark, 0))

    keys = sorted((key for key in grades if grades[key]), key=order, reverse=True)
    leading = keys[:READ] + [key for key in keys if key in answered][:READ]
    return {key: grades[key] for key in leading}


def _order(related: Related) -> tuple[bool, bool, int]:
    return related.is_sure, related.card.is_answered, related.is_sure * related.standing


def _best(related: list[Related]) -> list[Related]:
    """`related` is closest first. It has an original once more for each of its duplicates."""
    once: dict[str, Related] = {}
    for each in sorted(related, key=_order, reverse=True):
        once.setdefault(each.session.id, each)
    related = list(once.values())
    if any(each.is_sure and each.card.is_answered and each.standing >= 0 for each in related):
        # Beside the answer, a bare question is of use only if someone is still at work on it.
        telling = [each for each in related if each.card.is_answered or each.card.has_progress]
        at_work = [each for each in related if each.is_in_progress and each not in telling]
        related = telling + [each._replace(is_sure=False) for each in at_work[:1]]
    # The best match keeps its place, and answers take the others.
    related[1:] = sorted(related[1:], key=lambda each: not each.card.is_answered)
    return sorted(related[:MOST], key=_order, reverse=True)
