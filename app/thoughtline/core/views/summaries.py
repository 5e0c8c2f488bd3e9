"""Summarises a session in two to four of its own sentences. The server writes none itself."""

from collections.abc import Iterator
from typing import NamedTuple

import sqlalchemy as sa

from thoughtline.core import subjects, text
from thoughtline.core.log import chains, sessions, standing, steps
from thoughtline.core.views import brief
from thoughtline.db import Tx, reads, tables
from thoughtline.errors import NotFound
from thoughtline.models import Caller, Kind, Session, Step

MOST_SENTENCES = 4
SENTENCE_CHARS = 300
EXTRACTED = "(No summary was written, so these are extracted from the session's own sentences.)"

_STEPS = tables.steps.c
_LATEST_SUMMARISED = (
    sa.select(*steps.clipped(0))
    .where(steps.OF_SESSION, _STEPS.kind == Kind.THOUGHT, standing.STANDS)
    .where(tables.steps.c.has_summary)
    .order_by(_STEPS.version.desc())
    .limit(20)
)


class Summary(NamedTuple):
    session: Session
    sentences: list[str]
    extracted: bool
    warnings: list[str]


@reads
def of_session(tx: Tx, caller: Caller, session_id: str | None) -> Summary:
    target = chains.in_session(tx, caller, session_id) if session_id else chains.current(tx, caller)
    if target is None:
        raise NotFound("you have no session to summarise. Think first, or send a sessionId.")
    session = target.session
    gathered = brief.gather(tx, caller, session, None)
    params = sessions.key(caller, session.id) | standing.params(session)
    for step in steps.fetch(tx, _LATEST_SUMMARISED, params):
        if step.details.get("summary", "").strip():
            return _written(gathered, step)
    picked = list(dict.fromkeys([_problem(gathered), *_conclusions(gathered)]))
    return Summary(session, [*picked[: MOST_SENTENCES - 1], EXTRACTED], True, [])


def _written(gathered: brief.Brief, step: Step) -> Summary:
    written = list(text.sentences(step.details["summary"]))
    sentences, warnings = [_with_full_stop(sentence) for sentence in written[:MOST_SENTENCES]], []
    if len(written) == 1:
        sentences.insert(0, _problem(gathered))
    if len(written) > MOST_SENTENCES:
        warnings.append(f"The summary was cut to its first {MOST_SENTENCES} sentences.")
    if any(later.version > step.version for later in gathered.latest.steps):
        warnings.append(f"The summary is that of {text.line(step.label, 80)}, and steps followed.")
    return Summary(gathered.session, sentences, False, warnings)


def _problem(gathered: brief.Brief) -> str:
    problem = gathered.finding.problem
    stated = subjects.statement(problem.content) if problem and problem.kind is Kind.THOUGHT else ""
    return _sentence(stated, 0) or _sentence(gathered.session.title, 0) or "Untitled."


def _conclusions(gathered: brief.Brief) -> Iterator[str]:
    """Sentences that may state the session's conclusion, the most reliable first."""
    problem = gathered.finding.problem
    latest = [
        s
        for s in gathered.latest.steps
        if s.id != (problem and problem.id) and not s.is_provocation
    ]
    candidates = [
        _sentence(gathered.finding.answer_text, 0),
        *(_sentence(step.content, 0) for step in gathered.decisions.steps[:1]),
        *(_sentence(step.content, at) for step in latest[:1] for at in (0, -1)),
        *(_sentence(step.content, 0) for step in gathered.next_actions.steps[:1]),
        *(_sentence(step.content, 0) for step in gathered.merged.steps[:1] + latest[1:2]),
    ]
    return filter(None, candidates)


def _sentence(content: str, at: int) -> str:
    sentences = list(text.sentences(content))
    return _with_full_stop(text.line(sentences[at], SENTENCE_CHARS)) if sentences else ""


def _with_full_stop(sentence: str) -> str:
    return sentence if sentence.rstrip("\"')”").endswith(tuple(".!?。！？")) else f"{sentence}."
