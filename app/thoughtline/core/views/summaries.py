"""Summarises a session in two to four of its own sentences. The server writes none itself."""

from typing import NamedTuple

from thoughtline.core import findings, subjects, text
from thoughtline.core.log import chains
from thoughtline.core.views import answers
from thoughtline.db import Tx, reads
from thoughtline.errors import NotFound
from thoughtline.models import Caller

MOST_SENTENCES = 4
SENTENCE_CHARS = 500
EXTRACTED = "(No summary was written, so these are extracted from the session's own sentences.)"


class Summary(NamedTuple):
    finding: findings.Finding
    sentences: list[str]
    extracted: bool
    warnings: list[str]


@reads
def of_session(tx: Tx, caller: Caller, session_id: str | None) -> Summary:
    """What speaks against the answer comes before any more of the answer."""
    target = chains.in_session(tx, caller, session_id) if session_id else chains.current(tx, caller)
    if target is None:
        raise NotFound("you have no session to summarise. Think first, or send a sessionId.")
    session = target.session
    # A report is of the work just done, which is the last of a session's problems.
    finding = findings.load_last(tx, caller, [session])[session.id]
    answer, mark = finding.answer, finding.session.mark
    progress = finding.latest.content if finding.latest and not finding.reopened else ""
    said = [_sentence(each) for each in text.sentences(finding.answer_text or progress)]
    extracted = finding.own_basis == "excerpt"
    notes = [_sentence(f"{name}: {words}") for name, words in answers.sequel(finding).items()]
    notes += [_sentence(f"Marked {mark}")] if mark and mark.is_warning else []
    notes += [EXTRACTED] * extracted
    room = max(MOST_SENTENCES - len(notes), 1)
    stands_alone = answer and answer.details.get("summary") and len(said) > 1
    problem = next(text.sentences(subjects.statement(finding.problem_text)), finding.title)
    if not (said and (stands_alone or room == 1)):
        said = list(dict.fromkeys([_sentence(problem), *said]))
    is_cut = len(said) > room and not extracted
    warnings = [f"The summary was cut to its first {text.counted(room, 'sentence')}."] * is_cut
    return Summary(finding, said[:room] + notes, extracted, warnings)


def _sentence(words: str) -> str:
    said = text.line(words, SENTENCE_CHARS)
    return said if said.rstrip("\"')”").endswith(tuple(".!?:。！？：…")) else f"{said}."
