"""Spots sentences that state a conclusion or rule something out, by their English wording.

Most models record both in plain thoughts, and never as a decision or an abandoned branch.
"""

import re
from collections.abc import Iterator, Sequence

from thoughtline.core import subjects, text

READ_CHARS = 4_000

_CONCLUDES = re.compile(
    r"\b(?:root cause|the cause|caused by|culprit|turn(?:s|ed) out|found (?:it|the|that)|therefore"
    r"|the (?:fix|solution|answer)|(?:fix|cause|solution|conclusion|decision|answer)(?=\**:)"
    r"|fixe[ds]|solve[ds]|decided|confirm(?:s|ed)|(?:that|this|which)(?:['’]s| is) why|explains"
    r"|the (?:real |actual )?(?:problem|bug|issue|reason) (?:is|was))\b",
    re.IGNORECASE,
)
_EXPLAINS = re.compile(r"\b(?:because|due to|so (?:the|it|we|they))\b", re.IGNORECASE)
_NOT = r"(?: not|n['’]t)"
_RULES_OUT = re.compile(
    r"\b(?:rule[ds] (?:\w+ )?out|can rule out|red herring|dead end|no (?:difference|effect)"
    rf"|(?:is|was|are|were|['’]s){_NOT} (?:the|a) (?:cause|problem|issue|culprit|reason)"
    rf"|(?:did|does|would|wo){_NOT} (?:help|fix|change anything|explain)|did{_NOT} work"
    r")\b"
    rf"|^(?:so,? )?(?:not|(?:it|this|that)(?:['’]s| is| was){_NOT}|it can(?:not|['’]t) be)\b"
    rf"|(?:['’]s| is| was){_NOT} it\W*$",
    re.IGNORECASE,
)
_DOUBT = re.compile(
    r"(?:\bnot|n['’]t) (?:yet |been |so |very )*(?:sure|certain|clear|obvious|only|just|easy"
    r"|simple|trivial|ruled|fixed|solved|confirmed|decided|found the)\b"
    r"|\b(?:is|was|remains|still) (?:unknown|unclear)\b",
    re.IGNORECASE,
)
_INTENTION = re.compile(
    r"\b(?:let me|let['’]s|I['’]ll|I (?:need|should|will|want|must)|the user|maybe|perhaps|if)\b"
    r"|[?？]\W*$",
    re.IGNORECASE,
)


_NO_CHECK = re.compile(
    r"\W*(?:(?:yes|no|none|nothing|true|false|null|n/?a|todo|tbd)?\W*$"
    r"|un(?:test|check|verifi|confirm)ed"
    r"|not (?:yet\b|(?:been )?(?:tested|checked|verified|confirmed|run|tried)))",
    re.IGNORECASE,
)


def excerpt(texts: Sequence[str], *, opens_with_problem: bool) -> tuple[int, str] | None:
    """Which of these thoughts best says how the work came out, and its words that do."""
    latest_first = list(enumerate(texts))[::-1]
    concluding = (each for each in latest_first if each is latest_first[0] or concludes(each[1]))
    undenied = (each for each in latest_first if not rules_out(each[1]))
    for at, said in (*concluding, *undenied):
        stated = "" if is_question(said) else subjects.statement(said)
        if explains(stated) if at == 0 and opens_with_problem else stated:
            return at, said
    return None


def dead_ends(said: str) -> list[str]:
    """The sentences that plainly rule something out."""
    return list(_claims(said, _RULES_OUT))


def tells_of_a_check(said: str) -> bool:
    """False for what a caller writes to say that there was none."""
    return not _NO_CHECK.match(said)


def repeats(said: str, told: str, asked: str) -> bool:
    """Whether an answer only repeats what its author was `told`. Words of `asked` do not count."""
    known = set(subjects.terms(asked))
    own, heard = set(subjects.terms(said)) - known, set(subjects.terms(told)) - known
    shared, new = own & heard, own - heard
    if not shared or any(not term.isalpha() for term in new) or dead_ends(said):
        return False
    return len(shared) >= 0.6 * min(len(own), len(heard)) and len(new) <= 8 + len(shared)


def concludes(said: str) -> bool:
    return any(not _RULES_OUT.search(each) for each in _claims(said, _CONCLUDES))


def explains(said: str) -> bool:
    """Weaker than `concludes`: the text gives a reason for something."""
    return concludes(said) or any(_claims(said, _EXPLAINS))


def rules_out(said: str) -> bool:
    return any(_claims(said, _RULES_OUT))


def is_question(said: str) -> bool:
    return all(sentence.endswith(("?", "？")) for sentence in text.sentences(said[:READ_CHARS]))


def _claims(said: str, wording: re.Pattern[str]) -> Iterator[str]:
    """The sentences with this wording that are neither questions, plans, guesses nor doubts."""
    sentences = filter(wording.search, text.sentences(said[:READ_CHARS]))
    return (each for each in sentences if not (_INTENTION.search(each) or _DOUBT.search(each)))
