"""Finds what went wrong in a text, apart from the frames, paths, ids and log lines around it.

One rule serves every language: an error is a line from its label on, such as `KeyError:`, `error:`
or `panic:`. Where a program gives no label, it is what follows a stack, a location or its name.
"""

import functools
import re
from collections import Counter
from collections.abc import Sequence, Set
from enum import IntEnum
from typing import NamedTuple

from thoughtline.core import analysis, text

MOST_ERRORS = 5
ERROR_CHARS = 300
DETAIL_WITHIN_LINES = 4
SHORT_MESSAGE_WORDS = 4
# One odd line is part of the prose. This many are a paste.
PASTED_LINES = 3

_PLACE = r"(?:[A-Za-z]:|file:|node:)?[\w./\\@~+<>$-]{0,300}[./\\<][\w-]{1,40}>?(?<!\d)"
_LOCATION = rf"{_PLACE}(?::\d+(?::\d+)?|:?[(\[]\d+, ?\d+[)\]]|:\(\.[\w.]+\+\w+\))"
_TIME = r"(?:\d{4}[-/]\d\d[-/]\d\d[T ])?\d\d:\d\d:\d\d(?:[.,]\d+)?(?:Z|[+-]\d\d:?\d\d)?"
_FAILED = (
    r"(?i:\b(?:cannot|can't|could not|unable to|failed|not found|no such|no rule|denied|refused"
    r"|undefined|invalid|unknown|timed out|exceeded|already in use|error)\b)"
)
_WORD_START = r"(?<![\w./\\@~+<>$-])"

_TYPE = re.compile(
    rf"{_WORD_START}[\w.$]{{1,200}}(?:Error|Exception|_exception)(?: \[\w+\])?(?::(?= |$)|$)"
)
_LABEL = re.compile(
    rf"{_WORD_START}(?:(?i:(?:fatal )?error|fatal|panic|exception)"
    r"(?: ?\[\w+\]| [A-Z]*\d+(?: \(\w+\))?)?:(?= |$)|panicked at \S+|Segmentation fault)"
)
_NAME = re.compile(r"[A-Za-z_][\w.]*(?::(?= )|$)")
_LEVEL = re.compile(r"\b(?:ERROR|FATAL|CRITICAL|SEVERE|ERR!|npm error)\W*\s|\blevel\W+error\W+")
_LEAD = re.compile(
    rf"\s*{_PLACE}:\d+:\d+: (?!warning|note)|(?=Error(?: \w+){{1,4}}: )"
    rf"|\s*(?:{_LOCATION}:|{_TIME}) (?!\W*(?i:warn|note|info|debug))(?=.*?{_FAILED})"
    rf"|[a-z/][\w./-]*: (?:(?:line )?\d+: )?(?=[\W\d]*{_FAILED}|[^:]*: .*?{_FAILED})"
)
# These follow any failure, and do not say which.
_AFTERMATH = re.compile(
    r"(?i)previous error|exit(?:ed)?(?: with)? (?:status|code)|\] Error \d+$|complete log"
    r"|(?:build|compilation|command|tests?) fail(?:ed|ure)\W*$"
)

_TRACEBACK = "Traceback (most recent call last):"
_COLOUR = re.compile(r"\x1b\[[\d;]*[A-Za-z]")
_FRAME = re.compile(
    r"""\s*(?:(?:File|in) ".*, line \d|at \S.*(?:\d|\))(?: \{)?$|(?:\d+ )?\|(?: |$))"""
)
_CARETS = re.compile(r"[\s|~-]*\^[-~^]*(?: (.*))?$")
_DETAIL = re.compile(r"\s+(?!note|help)[a-z]+: +\S")
_OUTPUT = re.compile(
    rf"\W{{0,9}}(?:{_LOCATION}(?::|$|\s\W)|(?:\w{{3}} +\d+ )?{_TIME}|(?:note|help|warning):"
    r"|(?:TRACE|DEBUG|INFO|WARN(?:ING)?|DETAIL|HINT)\b)"
    rf"|(?:\S+: )?{_PLACE}: |\$ |exit status \d|Traceback \("
    r"|.{0,30} above exception|goroutine \d|For more information"
)
_WORD = re.compile(r"""\W{0,3}(?:[^\W\d_]+(?:['’-][^\W\d_]+)*\W*$|.*[^\0-\u2e7f])""")
_RUNTIME = re.compile(r"""(?:Exception in )?thread ["'][^"']*|Uncaught|\(in promise\)|Caused by""")
_END_OF_QUOTATION = re.compile(r"[.?!](?: |$)| (?:when(?:ever)?|after|since|but|because|in the) ")

_VOLATILE = re.compile(
    rf"{_WORD_START}(?:at |in )?\(?{_LOCATION}\)?:?|{_TIME}|\([^()]*https?://[^()]*\)"
    r"|(?:, | at | on | in |\b)line \d+(?:,? col(?:umn)? \d+)?(?: \(char \d+\))?"
    r"|\b0x[\da-f]+\b|(?<=\w)@[\da-f]{5,8}\b|\b(?=[a-f]*\d)[\da-f]{8}(?:-?[\da-f]{4}){1,16}\b"
)
_FOLDERS = re.compile(
    r"""(?<![^\s'"`‘“(\[=])(?:file://|[A-Za-z]:|~|\.\.?)?"""
    r"""(?:[/\\]{1,2}[^\s/\\'"`’”:]+)*[/\\]{1,2}(?=\.?\w)"""
)
_TOKEN = re.compile(r"""(?<=['‘"`])[^\w\s]{1,2}(?=['’"`])|\w+(?:[./@-]\w+)*""")
_ID = re.compile(r"(?![a-z]+\d{1,4}$).*\d")
_QUOTED = re.compile(r"""(?<!\w)['‘"“`]([^'‘’"“”`\s]{1,80})['’"”`]""")
_BEFORE_A_CODE = frozenset(["code", "status", "errno", "http", "error", "signal"])
_BARE_LABELS = frozenset(["error", "fatal", "panic", "exception"])


class Reading(NamedTuple):
    errors: list[str]
    """Each on one line, with the root cause first."""
    prose: str
    """What someone wrote around the output. It is the whole text if nothing was pasted."""


class _Rank(IntEnum):
    CAUSE = 0
    LABELLED = 1
    LOGGED = 2


class _Error(NamedTuple):
    rank: _Rank
    said: str
    is_in_prose: bool


@functools.lru_cache(maxsize=32)
def read(said: str) -> Reading:
    lines = [line.rstrip() for line in _COLOUR.sub("", said).splitlines()]
    found: list[_Error] = []
    output: set[int] = set()
    is_fenced = in_stack = False
    for at, line in enumerate(lines):
        is_fence = line.count("```") == 1
        is_fenced ^= is_fence
        is_indented = line[:1].isspace()
        is_source = any(map(_CARETS.match, lines[at : at + 2])) or (in_stack and is_indented)
        if is_source or _FRAME.match(line):
            output.add(at)
            in_stack = in_stack or line.lstrip().startswith("File ")
            continue
        error, in_stack = _error(lines, at, in_stack), False
        if error and error.said:
            # Java gives the root cause last.
            found.insert(0 if error.rank is _Rank.CAUSE else len(found), error)
        is_output = not error.is_in_prose if error else _OUTPUT.match(line) and line[-1] != "?"
        if is_output or is_fenced or line.startswith("```") or (is_indented and at - 1 in output):
            output.add(at)
    output |= _pasted(lines, output)
    errors = dict.fromkeys(each.said for each in sorted(found, key=lambda each: each.rank))
    typed = (line.removesuffix(_TRACEBACK) for at, line in enumerate(lines) if at not in output)
    prose = "\n".join(typed).strip()
    return Reading(list(errors)[:MOST_ERRORS], prose if output else said)


def essence(said: str) -> str:
    """`said` with its root cause in place of whatever was pasted. Mere output stays as it is."""
    errors, prose = read(said)
    return said if prose == said else "\n\n".join(filter(None, [*errors[:1], prose])) or said


def are_same(errors: Sequence[str], others: Sequence[str]) -> bool:
    """Whether either's root cause is among the other's errors, whatever its numbers and ids."""
    pairs = [(errors[0], each) for each in others] + [(others[0], each) for each in errors]
    return any(one == other or _quotes(_words(one), _words(other)) for one, other in pairs)


def names(error: str) -> list[str]:
    """What an error is about, such as a key or a module. A short one need not quote it."""
    quoted = [name for name in _QUOTED.findall(error) if _words(name)]
    message = _words(error.partition(": ")[2])
    return quoted or (message if len(message) <= SHORT_MESSAGE_WORDS else [])


def _error(lines: Sequence[str], at: int, ends_stack: bool) -> _Error | None:
    line = lines[at]
    named = (ends_stack and _NAME.match(line)) or _TYPE.search(line)
    label = named or _LABEL.search(line)
    if not (marker := label or _LEVEL.search(line) or _LEAD.match(line)):
        return None
    before, message = line[: marker.start()], line[marker.end() :][: 4 * ERROR_CHARS].strip()
    lead_in = "" if _OUTPUT.match(before) else _RUNTIME.sub("", before).strip()
    is_in_prose = _count_words(lead_in) > 1 or (lead_in.isalpha() and not lead_in.isupper())
    if is_in_prose:
        message = message.rsplit(before[-1], 1)[0] if before[-1] in "\"'`" else message
        message = _END_OF_QUOTATION.split(message, 1)[0]
    elif marker.re is not _LEVEL:
        message += _detail(lines, at) if message else _neighbour(lines, at)
    kind = "panic" if marker[0].startswith("panicked") else marker[0].rpartition(".")[2].strip(":")
    said = _cleaned(f"{kind}: {message}" if label else message)
    is_empty = not _words(said) or (is_in_prose and not message)
    said = "" if is_empty or (not named and _AFTERMATH.search(said)) else said
    rank = _Rank.LOGGED if marker.re is _LEVEL else _Rank("Caused by" not in before)
    return _Error(rank, said, is_in_prose)


def _detail(lines: Sequence[str], at: int) -> str:
    """A compiler may name the subject only under the source that it quotes."""
    has_carets = False
    for line in lines[at + 1 : at + 1 + DETAIL_WITHIN_LINES]:
        if _LABEL.search(line) or _TYPE.search(line):
            break
        if carets := _CARETS.match(line):
            has_carets = True
            if carets[1] and _count_words(carets[1]):
                return f": {carets[1]}"
        elif has_carets and _DETAIL.match(line):
            return f", {line.strip()}"
    return ""


def _neighbour(lines: Sequence[str], at: int) -> str:
    """An error with no message is known by the next line, or else by the code that raised it."""
    following = lines[at + 1] if at + 1 < len(lines) else ""
    if lines[at].endswith(":") or _FRAME.match(following):
        return following.strip()[:ERROR_CHARS]
    before = reversed(lines[max(at - 2 * DETAIL_WITHIN_LINES, 0) : at])
    code = (line for line in before if line.startswith((" ", ">")) and not _CARETS.match(line))
    return next(code, "").removeprefix(">")[:ERROR_CHARS]


def _cleaned(error: str) -> str:
    error = _FOLDERS.sub("", _VOLATILE.sub("", error))
    return text.line(error.strip(" :{("), ERROR_CHARS)


def _pasted(lines: Sequence[str], output: Set[int]) -> set[int]:
    """The lines of output that nothing marks: they have few words, or all begin alike."""
    rest = {at: line.split() for at, line in enumerate(lines) if at not in output and line}
    starts = Counter(words[0] for words in rest.values() if _is_a_term(words[0]))
    first_output = min(output, default=len(lines))
    odd = {
        at
        for at, words in rest.items()
        if not lines[at].endswith(("?", "？"))
        if _count_words(lines[at]) * 2 <= len(words)
        or starts[words[0]] > PASTED_LINES
        or (at > first_output and len(words) < PASTED_LINES and lines[at].isascii())
    }
    return odd if output or len(odd) >= PASTED_LINES else set()


def _is_a_term(word: str) -> bool:
    return word.isalpha() and bool(analysis.of_word(word))


def _count_words(line: str) -> int:
    return sum(len(word) > 1 and bool(_WORD.match(word[:40])) for word in line.split())


def _words(error: str) -> list[str]:
    tokens = _TOKEN.findall(error.lower())
    return [
        token
        for before, token in zip(["", *tokens], tokens, strict=False)
        if token not in _BARE_LABELS and (before in _BEFORE_A_CODE or not _ID.match(token))
    ]


def _quotes(one: list[str], other: list[str]) -> bool:
    """Whether one is the start of the other, or most of it."""
    part, whole = sorted([one, other], key=len)
    starts = range(len(whole) - len(part) + 1 if 2 * len(part) >= len(whole) else 1)
    return len(part) > 1 and any(whole[at : at + len(part)] == part for at in starts)
