"""Chooses the sessions worth telling of. Answers outrank questions."""

from collections.abc import Collection, Iterable, Iterator
from datetime import datetime, timedelta
from typing import NamedTuple

from thoughtline.core import findings, ids, projects, same_error, subjects
from thoughtline.core.derived import bm25, cards
from thoughtline.core.derived.cards import Card
from thoughtline.core.log import history, told
from thoughtline.core.retrieval.closeness import Closeness, Grade
from thoughtline.core.retrieval.queries import Passage, Query
from thoughtline.db import Tx
from thoughtline.models import Caller, JsonObject, MarkKind, Session, is_imported, now

MOST = 3
MOST_LISTED = 10
MOST_OF_HISTORY = 2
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
    grade: Grade
    version: int
    """Where it matched, which tells apart the problems of a session that has several."""
    score: float = 0

    @property
    def is_sure(self) -> bool:
        return self.grade is Grade.SURE

    @property
    def is_own(self) -> bool:
        return not (is_imported(self.session.author) and is_imported(self.card.author))

    @property
    def is_in_progress(self) -> bool:
        is_recent = now() - self.session.updated_at < IN_PROGRESS_FOR
        return is_recent and not self.card.is_concluded

    @property
    def is_discredited(self) -> bool:
        return bool(self.session.mark and self.session.mark.is_warning)

    @property
    def is_confirmed(self) -> bool:
        """By anyone, its author too."""
        mark = self.session.mark
        return bool(mark and mark.confirms(self.written_at))

    @property
    def written_at(self) -> datetime:
        return datetime.fromisoformat(self.card.written_at)

    @property
    def basis(self) -> findings.Basis:
        return self.card.basis_under(self.session.mark)

    def told_row(self, caller: Caller, session_id: str, call: str = "") -> JsonObject:
        return told.row(caller, session_id, self.session.id, call=call) | {
            "is_sure": self.is_sure,
            "earlier_version": self.version,
            "answer_id": self.card.answer_id,
        }


class Asker(NamedTuple):
    project: str | None
    """It orders the sessions that are about as close, and only a sure match may be another's."""
    own_ids: Collection[str] = ()
    is_opening: bool = True
    least: Grade = Grade.NEAR


def choose(tx: Tx, caller: Caller, query: Query, asker: Asker) -> list[Related]:
    return best(matches(tx, caller, query, asker), asker.project)


def matches(tx: Tx, caller: Caller, query: Query, asker: Asker) -> list[Related]:
    """Closest first. A session may be there more than once."""
    found = (each for part in query.passages for each in _matches(tx, caller, query, part, asker))
    wanted = (e for e in found if e.grade >= asker.least and e.session.id not in asker.own_ids)
    return sorted(wanted, key=lambda each: each.score, reverse=True)


def _matches(
    tx: Tx, caller: Caller, query: Query, passage: Passage, asker: Asker
) -> Iterator[Related]:
    said, alike, is_error, is_guess = passage
    if is_guess:
        asker = asker._replace(least=max(asker.least, Grade.LIKELY))
    elif is_error:
        # Only its card shows that a session has the very error, so more are read.
        asker = asker._replace(least=min(asker.least, Grade.NEAR))
    # Looking up a word's variants costs statements, and the model knows most of them.
    expanded = "" if alike else said
    words = bm25.score(tx, caller, subjects.all_terms(said), budget=POSTINGS_READ, query=expanded)
    own = set(map(ids.search_key, asker.own_ids))
    close = Closeness(said, words, alike, without=own, is_opening=asker.is_opening)
    listed = _shortlist(tx, caller, close, asker)
    # The same error matches however much else its session says.
    listed = dict.fromkeys(close.best_by_words(READ * is_error), (Grade.FAR, 0.0)) | listed
    as_questions = close.grades(listed)
    names = [name for e in query.errors for name in same_error.names(e) if name in said.lower()]
    versions = {key: close.version(key) for key in listed}
    for key, (session, card) in cards.load(tx, caller, versions).items():
        if card.only_provokes:
            continue
        match = Related(session, card, listed[key][0], versions[key], listed[key][1])
        is_same = same_error.among(query.errors, card.errors) or same_error.quoted_in(
            query.errors, card.problem
        )
        for each in _told_for(tx, caller, match, close):
            grade = match.grade if each.card.is_answered else as_questions[key]
            # Errors of one kind read alike, so there the subject decides, and not the score.
            if is_same:
                grade = Grade.SURE if is_error else grade
            elif query.errors and card.errors:
                is_near = grade is Grade.SURE and not is_error
                grade = Grade.NEAR if is_near else min(grade, Grade.LISTED)
            elif not close.mentions(key, names):
                grade = min(grade, Grade.NEAR)
            yield each._replace(grade=_in_project(grade, each.session.project, asker))


def _in_project(grade: Grade, project: str | None, asker: Asker) -> Grade:
    is_barred = grade < Grade.SURE and projects.differ(project, asker.project)
    return min(grade, Grade.LISTED) if is_barred else grade


def _told_for(tx: Tx, caller: Caller, match: Related, close: Closeness) -> list[Related]:
    """A duplicate or a repeat gives way to its original, and a replaced one brings its successor.

    All count as close as the match is. A link to what the caller may not see leads nowhere.
    """
    shown, seen = [match], {match.session.id}
    while len(seen) <= MOST_LINKS:
        session, card, *_ = shown[-1]
        mark = session.mark
        linked = (mark.duplicate_of or mark.replaced_by) if mark else card.original_id
        if linked is None or linked in seen:
            break
        seen.add(linked)
        key = ids.search_key(linked)
        if not (found := cards.load(tx, caller, {key: close.version(key)})):
            break
        following = Related(*found[key], match.grade, close.version(key), match.score)
        is_repeat = not mark and card.is_answered
        # An answer that another project has taken over is its own, for as long as it holds.
        is_taken_over = projects.differ(session.project, following.session.project)
        if is_repeat and is_taken_over and not following.is_discredited:
            break
        if is_repeat or (mark and mark.duplicate_of):
            shown.pop()
        shown.append(following)
    return shown


def corrections(tx: Tx, caller: Caller, match: Related) -> list[Related]:
    """What has replaced it, the newest first, as far as the caller may see."""
    shown = [match]
    while len(shown) <= MOST_LINKS and (mark := shown[0].session.mark) and mark.replaced_by:
        key = ids.search_key(mark.replaced_by)
        if not (found := cards.load(tx, caller, {key: 0})):
            break
        shown.insert(0, Related(*found[key], match.grade, 0))
    return shown[:-1]


def _shortlist(
    tx: Tx, caller: Caller, close: Closeness, asker: Asker
) -> dict[int, tuple[Grade, float]]:
    """The sessions whose cards are worth reading, each with its grade as an answer and a score."""
    scores = close.scores(asker.least)
    outlines = cards.outlines(tx, caller, scores)
    answered = {k for k, each in outlines.items() if each.is_answered and each.mark != "duplicate"}
    # Those who only ask the same question are no crowd for its answer.
    top = max((scores[key] for key in answered or scores), default=0)
    asking = {key for key in outlines.keys() - answered if scores[key] >= top - MARGIN}
    # Nor are those who repeat it, and one of them is enough to lead to it.
    repeating = {key for key in answered if outlines[key].original_key and not outlines[key].mark}
    closest_last = (key for key in reversed(scores) if key in repeating)
    leads = {(outlines[key].original_key, outlines[key].project): key for key in closest_last}
    spare = repeating - set(leads.values())
    listed = outlines.keys() - spare
    imported = {key for key in outlines if not outlines[key].is_own}
    grades = close.grades(listed - imported, apart_from=asking | repeating | imported)
    # Among thousands of commits some are always near, so unasked, history must also stand out.
    least = Grade.LISTED if asker.least is Grade.LISTED else Grade.LIKELY
    of_history = close.grades(listed & imported, apart_from=asking | repeating)
    grades |= {key: grade for key, grade in of_history.items() if grade >= least}

    def rank(key: int) -> tuple[Grade, float]:
        project, mark, *_ = outlines[key]
        is_here = bool(project) and projects.are_same(project, asker.project)
        score = scores[key] + MARGIN * (is_here + STANDING.get(mark, 0))
        return _in_project(grades[key], project, asker), score

    ranks = {key: rank(key) for key in scores if grades.get(key, Grade.FAR) >= asker.least}
    keys = sorted(ranks, key=ranks.__getitem__, reverse=True)
    answers = [key for key in keys if key in answered]
    sure = [key for key in answers if grades[key] is Grade.SURE]
    newest = sorted(sure, key=lambda key: outlines[key].updated_at)[-MOST:]
    read = READ + MOST_LISTED * (asker.least is Grade.LISTED)
    own = [key for key in answers if key not in imported][:READ]
    return {key: ranks[key] for key in keys[:read] + answers[:READ] + newest + own}


def best(related: list[Related], project: str | None) -> list[Related]:
    """The few of `matches` that are worth more than a title."""

    def order(each: Related) -> tuple[object, ...]:
        """Closeness settles the rest, but of sure answers the better founded and newer leads."""
        kind = each.is_sure, each.card.is_answered
        if not all(kind):
            return *kind, not each.is_discredited, each.is_own
        is_here = bool(project) and projects.are_same(each.session.project, project)
        founding = FOUNDING["checked" if each.is_confirmed else each.basis]
        return *kind, not each.is_discredited, each.is_own, founding, is_here, each.written_at

    related = once(sorted((e for e in related if e.grade >= Grade.NEAR), key=order, reverse=True))
    if any(each.is_sure and each.card.is_answered and not each.is_discredited for each in related):
        # Beside the answer, a bare question is of use only if someone is still at work on it.
        telling = [each for each in related if each.card.is_answered or each.card.has_progress]
        at_work = [each for each in related if each.is_in_progress and each not in telling]
        related = telling + [each._replace(grade=Grade.NEAR) for each in at_work[:1]]
    if any(each.is_own for each in related):
        spare = [each for each in related if not each.is_own][MOST_OF_HISTORY:]
        related = [each for each in related if each not in spare]
    # The best match keeps its place, and answers take the others.
    related[1:] = sorted(related[1:], key=lambda each: not each.card.is_answered)
    return sorted(related[:MOST], key=order, reverse=True)


def once(related: Iterable[Related]) -> list[Related]:
    """Each session where it first appears. Of a pull request and its commit, a marked one."""
    first: dict[str, Related] = {}
    for each in related:
        key = (not each.is_own and history.squashed_as(each.session)) or each.session.id
        kept = first.setdefault(key, each)
        if (each.is_discredited, each.is_confirmed) > (kept.is_discredited, kept.is_confirmed):
            first[key] = kept._replace(session=each.session, card=each.card, version=each.version)
    return list(first.values())
