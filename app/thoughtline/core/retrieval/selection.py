"""Chooses the sessions worth telling of. Answers outrank questions."""

from collections.abc import Collection
from datetime import datetime, timedelta
from typing import NamedTuple

from thoughtline.core import findings, ids, projects, subjects
from thoughtline.core.derived import bm25, cards
from thoughtline.core.derived.cards import Card
from thoughtline.core.derived.matrix import Similarities
from thoughtline.core.retrieval.closeness import Closeness, Grade
from thoughtline.db import Tx
from thoughtline.models import Caller, MarkKind, Session, now

MOST = 3
# More cards are read than are told, since some turn out to be duplicates or to say nothing.
READ = 5
MOST_LINKS = 10
POSTINGS_READ = 1_500
# Scores that differ by less than this are about as close.
MARGIN = 0.1
STANDING: dict[MarkKind | None, int] = {"confirmed": 1, "outdated": -1, "wrong": -1}
FOUNDING = {"checked": 2, "stated": 1, "excerpt": 0}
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
    def is_discredited(self) -> bool:
        return bool(self.session.mark and self.session.mark.is_warning)

    @property
    def is_confirmed(self) -> bool:
        """By anyone, its author too. A mark that is older than the answer was for another."""
        mark = self.session.mark
        return bool(mark and mark.kind == "confirmed" and mark.created_at >= self.written_at)

    @property
    def written_at(self) -> datetime:
        return datetime.fromisoformat(self.card.written_at)

    @property
    def basis(self) -> findings.Basis:
        card = self.card
        is_confirmed = findings.confirmed(self.session.mark, card.author, self.written_at)
        return "checked" if is_confirmed and card.is_answered else card.basis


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
        if card.only_provokes:
            continue
        match = Related(session, card, False, versions[key])
        for each in _told_for(tx, caller, match, close):
            grade = as_answers[key] if each.card.is_answered else as_questions[key]
            if grade and each.session.id not in own_ids:
                related.append(each._replace(is_sure=grade is Grade.SURE))
    return _best(related, project)


def _told_for(tx: Tx, caller: Caller, match: Related, close: Closeness) -> list[Related]:
    """A duplicate or a repeat gives way to its original, and a replaced one brings its successor.

    All count as close as the match is. A link to what the caller may not see leads nowhere.
    """
    told, seen = [match], {match.session.id}
    while len(seen) <= MOST_LINKS:
        session, card, *_ = told[-1]
        mark = session.mark
        linked = (mark.duplicate_of or mark.replaced_by) if mark else card.source_id
        if linked is None or linked in seen:
            break
        seen.add(linked)
        key = ids.search_key(linked)
        if not (found := cards.load(tx, caller, {key: close.version(key)})):
            break
        following = Related(*found[key], False, close.version(key))
        is_repeat = not mark and card.is_answered
        # An answer that another project has taken over is its own, for as long as it holds.
        is_taken_over = projects.differ(session.project, following.session.project)
        if is_repeat and is_taken_over and not following.is_discredited:
            break
        if is_repeat or (mark and mark.duplicate_of):
            told.pop()
        told.append(following)
    return told


def _shortlist(tx: Tx, caller: Caller, close: Closeness, project: str | None) -> dict[int, Grade]:
    """The sessions whose cards are worth reading, best first, each graded as an answer."""
    scores = close.candidates()
    outlines = cards.outlines(tx, caller, scores) if scores else {}
    answered = {k for k, each in outlines.items() if each.is_answered and each.mark != "duplicate"}
    # Those who only ask the same question are no crowd for its answer.
    best = max((scores[key] for key in answered or scores), default=0)
    asking = {key for key in outlines.keys() - answered if scores[key] >= best - MARGIN}
    # Nor are those who repeat it, and one of them is enough to lead to it.
    repeating = {key for key in answered if outlines[key].source_key and not outlines[key].mark}
    closest_last = (key for key in reversed(scores) if key in repeating)
    leads = {(outlines[key].source_key, outlines[key].project): key for key in closest_last}
    spare = repeating - set(leads.values())
    listed = (key for key in scores if key in outlines and key not in spare)
    grades = close.grades(listed, apart_from=asking | repeating)

    def order(key: int) -> tuple[Grade, float]:
        is_here = bool(project) and projects.are_same(outlines[key].project, project)
        return grades[key], scores[key] + MARGIN * (is_here + STANDING.get(outlines[key].mark, 0))

    keys = sorted((key for key in grades if grades[key]), key=order, reverse=True)
    answers = [key for key in keys if key in answered]
    sure = [key for key in answers if grades[key] is Grade.SURE]
    newest = sorted(sure, key=lambda key: outlines[key].updated_at)[-MOST:]
    return {key: grades[key] for key in keys[:READ] + answers[:READ] + newest}


def _best(related: list[Related], project: str | None) -> list[Related]:
    """`related` is closest first. It has an original once more for each of its duplicates."""

    def order(each: Related) -> tuple[object, ...]:
        """Closeness settles the rest, but of sure answers the better founded and newer leads."""
        kind = each.is_sure, each.card.is_answered
        if not all(kind):
            return *kind, not each.is_discredited
        is_here = bool(project) and projects.are_same(each.session.project, project)
        founding = FOUNDING["checked" if each.is_confirmed else each.basis]
        return *kind, not each.is_discredited, founding, is_here, each.written_at

    once: dict[str, Related] = {}
    for each in sorted(related, key=order, reverse=True):
        once.setdefault(each.session.id, each)
    related = list(once.values())
    if any(each.is_sure and each.card.is_answered and not each.is_discredited for each in related):
        # Beside the answer, a bare question is of use only if someone is still at work on it.
        telling = [each for each in related if each.card.is_answered or each.card.has_progress]
        at_work = [each for each in related if each.is_in_progress and each not in telling]
        related = telling + [each._replace(is_sure=False) for each in at_work[:1]]
    # The best match keeps its place, and answers take the others.
    related[1:] = sorted(related[1:], key=lambda each: not each.card.is_answered)
    return sorted(related[:MOST], key=order, reverse=True)
