"""Chooses the sessions worth telling of. Answers outrank questions."""

from collections.abc import Collection
from datetime import timedelta
from typing import NamedTuple

from thoughtline.core import ids, projects
from thoughtline.core.index import bm25, subjects
from thoughtline.core.meaning import cards
from thoughtline.core.meaning.cards import Card
from thoughtline.core.meaning.matrix import Similarities
from thoughtline.core.search.closeness import Closeness, Grade
from thoughtline.core.sessions import marks
from thoughtline.db import Tx
from thoughtline.models import Caller, Session, now

MOST = 3
POSTINGS_READ = 1_500
CANDIDATES = 100
READ_IN_FULL = 5
# An unanswered session that is about as close as an answered one is taken to ask the same.
SAME_QUESTION_MARGIN = 0.1
# A session of the caller's project goes before one of another that is up to this much closer.
SAME_PROJECT_LEAD = 0.1
# A mark moves a session by as much. Among sure matches, it alone decides the order.
MARK_LEADS = {"confirmed": 0.1, "outdated": -0.05, "wrong": -0.1}
# Later in a chain there are many chances to be wrong, and the caller has less need to hear.
DOUBT_AFTER_THE_OPENING = 0.08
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
    words = bm25.score(tx, caller, subjects.all_terms(gist), budget=POSTINGS_READ, query=gist)
    close = Closeness(gist, words, alike, without=set(map(ids.search_key, own_ids)))
    keys = close.candidates()[:CANDIDATES]
    outlines = cards.outlines(tx, caller, keys) if keys else {}

    def order(key: int) -> float:
        is_here = bool(project) and projects.are_same(outlines[key].project, project)
        lead = MARK_LEADS.get(outlines[key].mark or "", 0)
        return -close.score(key) - SAME_PROJECT_LEAD * is_here - lead

    keys = sorted((key for key in keys if key in outlines), key=order)
    likely = {
        key for key in keys if outlines[key].is_answered and outlines[key].mark != "duplicate"
    }
    doubt = 0 if is_opening else DOUBT_AFTER_THE_OPENING

    def grade(key: int, *, is_answered: bool) -> Grade:
        least = close.score(key) - SAME_QUESTION_MARGIN
        asking = {k for k in keys if is_answered and k not in likely and close.score(k) >= least}
        return close.grade(key, apart_from=asking - {key}, doubt=doubt)

    leading = keys[:READ_IN_FULL] + [key for key in keys if key in likely][:READ_IN_FULL]
    hopeful = [key for key in dict.fromkeys(leading) if grade(key, is_answered=True)]
    related = []
    for key, (session, card) in cards.load(
        tx, caller, {k: close.version(k) for k in hopeful}
    ).items():
        # A duplicate is graded by its own closeness, and its original is told in its place.
        told = ids.search_key(marks.original(tx, caller, session).id)
        if told != key:
            session, card = cards.load(tx, caller, {told: close.version(told)})[told]
        graded = grade(key, is_answered=card.is_answered)
        if graded and not card.only_provokes and session.id not in own_ids:
            related.append(Related(session, card, graded is Grade.SURE, close.version(told)))
    return _best(related)


def _lead(related: Related) -> float:
    mark = related.session.mark
    return MARK_LEADS.get(mark.kind, 0) if mark else 0


def _best(related: list[Related]) -> list[Related]:
    """`related` is closest first. It has an original once more for each of its duplicates."""
    related = sorted(related, key=lambda each: (not each.is_sure, -each.is_sure * _lead(each)))
    session_ids = [each.session.id for each in related]
    related = [related[session_ids.index(each)] for each in dict.fromkeys(session_ids)]
    answered = [each for each in related if each.card.is_answered]
    unanswered = [each for each in related if not each.card.is_answered]
    if any(each.is_sure and _lead(each) >= 0 for each in answered):
        # Beside the answer, a bare question is of use only if someone is still at work on it.
        telling = [each for each in unanswered if each.card.has_progress]
        at_work = [each for each in unanswered if each.is_in_progress and each not in telling]
        unanswered = telling + [each._replace(is_sure=False) for each in at_work[:1]]
    # The last place goes to a sure match before an answer that is only near.
    leading = [each for at, each in enumerate(answered) if each.is_sure or at < MOST - 1]
    sure = [each for each in unanswered if each.is_sure]
    rest = [each for each in answered + unanswered if each not in leading + sure]
    return sorted((leading + sure + rest)[:MOST], key=lambda each: not each.is_sure)
