"""Tells what a text is about from the narration around it.

Models open with sentences such as "Let me think this through", which would suit any problem. Such a
sentence has no subject: it must not title a session, nor make two sessions look alike.
"""

import functools
import re
from collections.abc import Iterable, Sequence, Set

from thoughtline.core import analysis, failures, narration, text
from thoughtline.limits import MAX_FINDING_CHARS

READ_CHARS = 2_000
TITLE_CHARS = 100
UNTITLED = "Untitled session"

STARTER_QUESTIONS = {
    "debug": "What exactly was observed, what was expected, and what changed between the two?",
    "design": "What must this do, for whom, and under which constraints that cannot move?",
    "implement": (
        "What is the smallest change that does this, and which existing code must it agree with?"
    ),
    "threat_model": "What is worth protecting here, and where does data cross a boundary of trust?",
    "decision_record": (
        "What forces this decision now, and by which criteria will the options be judged?"
    ),
}
"""What our prompts ask first. Models often copy the question into thought 1."""

# Each of its words is narration, but together they name a fault.
_TIMES_OUT = re.compile(r"[Tt]im(?:e|es|ed|ing)[ -]out\b")
_NARRATOR = re.compile(r"\b(?:I|[Mm]e|[Mm]y|[Ll]et['’]?s|[Tt]he user)\b")
INTENTION = re.compile(
    r"\blet(?: me|['’]?s)\b|\bi(?:['’](?:ll|d)|(?:['’]m| am) (?:going|now|ready|confident)"
    r"| (?:need|should|will|want|must|now|can(?= )|have (?:a|all|everything|enough)))\b"
    r"|\bnow i\b|^the user (?:is |has )?(?:want|ask|sa[yi]|need|should|report|mention)"
    r"|\b(?:for|to|with) the user\W*$|^(?:time|ready) to\b"
    r"|^(?P<label>(?:\w+:? ){0,3}(?:plan|next(?: steps?)?|to-?do|remaining work|próximos passos)"
    r" ?(?::|- |$)"
    r"|(?:step|phase) 1:)"
    r"|\b(?:vou|voy a|je vais|il reste à|ich werde|als nächstes|теперь я|осталось \w+ть)\b"
    r"|我将|^.*겠습니다"
)
"""Where a sentence, in lower case, turns to what its writer will do."""
# Only words make a label, so the colon of `ok ? 1 : 0` ends none.
_LABEL = re.compile(r"[\w *#'’,.()/-]{1,80}:[*_]*\s+|#+ [^\n]*\n")
# A whole line that is not the start of a wrapped sentence, and any bullet after it.
_OWN_LINE = re.compile(r"(?:[^\n]{1,120}\n(?=\s*[-*A-Z])|(?:\*\*|Let me )[^\n]*\n)\s*(?:[-*] )?")
_STARTERS = [frozenset(analysis.terms(question)) for question in STARTER_QUESTIONS.values()]


def is_narration(term: str) -> bool:
    return term in narration.TERMS


def all_terms(said: str) -> list[str]:
    """The search terms of `said`, less narration in languages other than English.

    Among mostly English sessions such words are rare, and would pass for a shared subject.
    """
    found = analysis.query_terms(narration.UNSPACED.sub(" ", said))
    return [term for term in found if term not in narration.FOREIGN]


def terms_by_word(said: str) -> list[Sequence[str]]:
    """`all_terms`, with one entry for each different word."""
    by_word = analysis.query_terms_by_word(narration.UNSPACED.sub(" ", said))
    return list({word[-1]: word for word in by_word if word}.values())


def count_words(by_word: Iterable[Sequence[str]], *, among: Set[str]) -> int:
    """How many words have a term `among` these, other than narration. Each term counts once."""
    named = among - narration.TERMS
    return min(sum(not named.isdisjoint(word) for word in by_word), len(named))


def terms(said: str) -> list[str]:
    """The search terms of `said` that are not narration."""
    phrases = ["timeout"] if _TIMES_OUT.search(said) else []
    return [term for term in all_terms(said) if term not in narration.TERMS] + phrases


def statement(said: str) -> str:
    """The sentences of `said` that have a subject, on one line. Empty if there are none."""
    return text.flat("\n".join(_statements(said[:READ_CHARS])))


def title(*texts: str) -> str:
    """An automatic title: the first statement in `texts`, or failing that the first sentence."""
    stated = next(filter(None, (problem(said, TITLE_CHARS) for said in texts)), "")
    opening = stated or next(text.sentences("".join(texts[:1])[:READ_CHARS]), "")
    return text.line(opening, TITLE_CHARS) or UNTITLED


def problem(said: str, chars: int) -> str:
    """The statement of `said` in `chars` characters. Of pasted output it has only the error."""
    if "\n" in said:
        # A traceback gives its exception last.
        ends = text.ends(said, MAX_FINDING_CHARS)
        errors, prose = failures.read(ends)
        if errors and prose != ends:
            lead = text.line(statement(prose), max(chars - len(errors[0]) - 1, chars // 3))
            return text.line(f"{lead} {errors[0]}", chars)
    return text.line(statement(said), chars)


def gist(said: str) -> str:
    """The statement without lead-ins such as "The user wants to know why", for embedding."""
    return " ".join(map(_without_lead_in, _statements(said[:READ_CHARS])))


@functools.lru_cache(maxsize=512)
def _statements(head: str) -> tuple[str, ...]:
    head = _without_label(head.strip())
    mask = text.masked(head)
    return tuple(
        text.flat(sentence)
        for place in text.sentence_places(mask)
        if _has_subject(sentence := _without_label(head[place])) or text.FENCED in mask[place]
    )


def _without_label(sentence: str) -> str:
    """Drops a heading, a line of narration, or a start such as "**Problem:**"."""
    while ":" in sentence or "\n" in sentence:
        labels = filter(None, (_OWN_LINE.match(sentence), _LABEL.match(sentence)))
        if not (label := next((each for each in labels if not _is_named(each[0])), None)):
            break
        sentence = sentence[label.end() :]
    return sentence


def _is_named(label: str) -> bool:
    return (
        any(not term.isdigit() for term in terms(label)) or "error" in label.lower() or "`" in label
    )


def _has_subject(sentence: str) -> bool:
    if frozenset(analysis.terms(sentence)) in _STARTERS:
        return False
    named = {term for term in terms(sentence) if len(term) > 2 or not term.isdigit()}
    # One unlisted word is not enough where the model is plainly talking about itself.
    return len(named) > 1 or (bool(named) and not INTENTION.search(sentence.lower()))


def _without_lead_in(sentence: str) -> str:
    words = sentence.split(" ")
    start = next((at for at, word in enumerate(words) if terms(word)), 0)
    return " ".join(words[start:]) if _NARRATOR.search(" ".join(words[:start])) else sentence
