"""Finds what went wrong in a text, apart from the frames, paths, ids and log lines around it.

One rule serves every language: an error is a line from its label on, such as `KeyError:`, `error:`
or `panic:`. Where a program gives no label, it is what follows a stack, a location, the program's
name or a failed test's heading.
"""

import functools
import itertools
import re
from collections import Counter
from collections.abc import Sequence, Set
from enum import IntEnum
from typing import NamedTuple

from thoughtline import credentials
from thoughtline.core import analysis, same_error, text

MOST_ERRORS = 5
ERROR_CHARS = 300
DETAIL_WITHIN_LINES = 4
MESSAGE_LINES = 12
# One odd line is part of the prose. This many are a paste.
PASTED_LINES = 3

_FILE = r"(?:[A-Za-z]:|file:|node:)?[\w./\\@~+<>$-]{0,300}[./\\<][\w-]{1,40}>?(?<!\d)"
# a.py:3, a.ts(3,7), or a linker's a.c:(.text+0x5)
_LOCATION = rf"{_FILE}(?::\d+(?::\d+)?|:?[(\[]\d+, ?\d+[)\]]|:\(\.[\w.]+\+\w+\))"
_TIME = r"(?:\d{4}[-/]\d\d[-/]\d\d[T ])?\d\d:\d\d:\d\d(?:[.,]\d+)?(?:Z|[+-]\d\d:?\d\d)?"
_FAILED = (
    r"(?i:\b(?:cannot|can't|could not|unable to|failed|not found|no such|no rule|denied|refused"
    r"|undefined|invalid|unknown|timed out|exceeded|already in use|error)\b)"
)
_WORD_START = r"(?<![\w./\\@~+<>$-])"

# What marks a line as an error, from the surest sign to the weakest.
_EXCEPTION_TYPE = re.compile(
    rf"{_WORD_START}[\w.$]{{1,200}}(?:Error|Exception|_exception)(?: \[\w+\])?(?::(?= |$)|$)"
)
# Any other class, with its module. A log names its logger in the same way.
_QUALIFIED_TYPE = re.compile(
    rf"{_WORD_START}(?:[a-z_]\w{{0,40}}\.){{1,8}}(?:[A-Z][a-z]+\.?){{2,8}}:(?= \S)"
)
_LABEL = re.compile(
    rf"{_WORD_START}(?:(?i:(?:fatal )?error|fatal|panic|exception)"
    r"(?: ?\[\w+\]| [A-Z]*\d+(?: \(\w+\))?)?:(?= |$)|panicked at \S+|Segmentation fault)"
)
_TYPE_AFTER_A_STACK = re.compile(r"[A-Za-z_][\w.]*(?::(?= )|$)")
_LOG_LEVEL = re.compile(r"\b(?:ERROR|FATAL|CRITICAL|SEVERE|ERR!|npm error)\W*\s|\blevel\W+error\W+")
# With no label, a line begins with where it comes from: a compiler, a test, a log or a program.
_ORIGIN = re.compile(
    rf"\s*{_FILE}:\d+:\d+: (?!warning|note)|(?=Error(?: \w+){{1,4}}: )"
    r"|(?:FAILED|ERROR) \S+ - "
    rf"|\s*(?:{_LOCATION}:|{_TIME}) (?!\W*(?i:warn|note|info|debug))(?=.*?{_FAILED})"
    rf"|[a-z/][\w./-]*: (?:(?:line )?\d+: )?(?=[\W\d]*{_FAILED}|[^:]*: .*?{_FAILED})"
)
# These follow any failure, and do not say which.
_AFTERMATH = re.compile(
    r"(?i)previous error|exit(?:ed)?(?: with)? (?:status|code)|\] Error \d+$|complete log"
    r"|(?:build|compilation|command|tests?) fail(?:ed|ure)\W*$"
)

_GO_TEST_LOG = re.compile(r"\s+\w+_test\.go:\d+: ")
_TEST_HEADING = re.compile(
    r"""(?x)
      _{3,}\ (\S.*)\ _{3,}$ | (?:FAILED|ERROR)\ \S+\.py(?:::(.+?))?(?:\ -\ |$)  # pytest
    | (?:FAIL|ERROR):\ (\w+)\ \([\w.]+\)                                       # unittest
    | \s* (?:(?:---\ FAIL:|===\ RUN)\ +(\S+) | ----\ (\S+)\ stdout)            # go, cargo
    | \s* (?:not\ ok\ \d+\ -|✖|FAIL\ .*\ >)\ ([^(]+)                           # node, vitest
    | (?:\ \ |(?=.*›)) ●\ (?!Console$) (?P<jest>.+)
    """
)
# Any test may fail with the same two values, so such an error is also known by its test.
_COMPARISON = re.compile(
    r"^(?:\w+: )?assert(?:ion)? |^expect\(|DID NOT RAISE|^(?i:error): (?:Expected values|Not equal)"
    r"|^Assert.*(?: [=!]==? | is not | not (?:found in|equal|raised)|\b[Ee]xpected )|, want "
)
# What pytest puts before the lines of an error, and Python before those of an exception group.
_PYTEST_MARGIN = re.compile(r"E {3}(?: {4})?")
_GROUP_MARGIN = re.compile(r"^ +[|+] (?:Exception Group |ExceptionGroup: .*)?", re.MULTILINE)

_TRACEBACK = "Traceback (most recent call last):"
_FRAME = re.compile(
    r"""(?x) \s* (?: (?:File|in)\ ".*,\ line\ \d | \S+\.py:\d+:\ (?:in\ \S+|\w+)$  # Python, pytest
    | at\ \S.*(?:\d|\))(?:\ \{)?$                                                  # Java, Node
    | (?:>\ +)?(?:\d+\ )?\|(?:\ |$) )                                              # quoted source
    """
)
_CARETS = re.compile(r"[\s|~-]*\^[-~^]*(?: (.*))?$")
_DETAIL = re.compile(r"\s+(?!note|help)[a-z]+: +\S")
# A line that a program printed, though it is no error.
_OUTPUT = re.compile(
    rf"\W{{0,9}}(?:{_LOCATION}(?::|$|\s\W)|(?:\w{{3}} +\d+ )?{_TIME}|(?:note|help|warning):"
    r"|(?:TRACE|DEBUG|INFO|WARN(?:ING)?|DETAIL|HINT)\b)"
    rf"|(?:\S+: )?{_FILE}: |\$ |exit status \d|Traceback \(|={{5,}} |Ran \w+ test"
    r"|.{0,30} above exception|goroutine \d|For more information"
)
# Letters with punctuation around them, or anything in a script that has no spaces.
_PROSE_WORD = re.compile(r"""\W{0,3}(?:[^\W\d_]+(?:['’-][^\W\d_]+)*\W*$|.*[^\0-\u2e7f])""")
_RUNTIME_LEAD_IN = re.compile(
    r"""(?:Exception in )?thread ["'][^"']*|Uncaught|\(in promise\)|Caused by"""
)
_END_OF_QUOTATION = re.compile(r"[.?!](?: |$)| (?:when(?:ever)?|after|since|but|because|in the) ")

# What differs from one run to the next: locations, times, links, addresses and long ids.
_VOLATILE = re.compile(
    rf"{_WORD_START}(?:at |in )?\(?{_LOCATION}\)?:?|{_TIME}|\([^()]*https?://[^()]*\)"
    r"|(?:, | at | on | in |\b)line \d+(?:,? col(?:umn)? \d+)?(?: \(char \d+\))?"
    r"|\b0x[\da-f]+\b|(?<=\w)@[\da-f]{5,8}\b|\b(?=[a-f]*\d)[\da-f]{8}(?:-?[\da-f]{4}){1,16}\b"
)
_FOLDERS = re.compile(
    r"""(?<![^\s'"`‘“(\[=])(?:file://|[A-Za-z]:|~|\.\.?)?"""
    r"""(?:[/\\]{1,2}[^\s/\\'"`’”:]+)*[/\\]{1,2}(?=\.?\w)"""
)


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
    lines, reported = _lines(said)
    found: list[_Error] = []
    output = set(reported)
    test, test_at = None, 0
    is_fenced = in_stack = is_handling = False
    for at, line in enumerate(lines):
        if not line:
            in_stack = False
            continue
        is_fenced ^= line.count("```") == 1
        is_indented = line[0].isspace()
        # Around the lines that it marks, pytest lists whole functions.
        is_listed = reported and at not in reported and line[0] in " >"
        is_source = is_listed or (in_stack and is_indented) or _is_underlined(lines, at)
        if heading := _heading(lines, at):
            test, test_at = heading, at
        # A summary of a test counts only if it is whole, and is all that there is.
        is_summary = heading and not reported and _ORIGIN.match(line) and line[-3:] != "..."
        if is_source or _FRAME.match(line) or (heading and not is_summary):
            output.add(at)
            in_stack = in_stack or line.lstrip().startswith("File ")
            continue
        is_under_jest = bool(test and test["jest"]) and at == test_at + 2 and is_indented
        is_report = (at in reported and at - 1 not in reported) or is_under_jest
        error, in_stack = _error(lines, at, in_stack, is_report), False
        is_handling |= line.startswith("During handling of the above exception")
        if error and error.said:
            error = error._replace(said=_with_test(error.said, test))
            # Java gives the root cause last. In Python, what was being handled is no cause.
            found.insert(0 if error.rank is _Rank.CAUSE or is_handling else len(found), error)
            is_handling = False
        is_output = not error.is_in_prose if error else _OUTPUT.match(line) and line[-1] != "?"
        if is_output or is_fenced or line.startswith("```") or (is_indented and at - 1 in output):
            output.add(at)
    output |= _pasted(lines, output)
    errors = dict.fromkeys(each.said for each in sorted(found, key=lambda each: each.rank))
    typed = (line.removesuffix(_TRACEBACK) for at, line in enumerate(lines) if at not in output)
    return Reading(list(errors)[:MOST_ERRORS], "\n".join(typed).strip() if output else said)


def essence(said: str) -> str:
    """`said` with its root cause in place of whatever was pasted. Mere output stays as it is."""
    errors, prose = read(said)
    return said if prose == said else "\n\n".join(filter(None, [*errors[:1], prose])) or said


def _lines(said: str) -> tuple[list[str], set[int]]:
    """Without colours and margins. Also which of them pytest has marked as an error's."""
    said = credentials.COLOUR.sub("", said)
    if "Exception Group Traceback" in said:
        said = _GROUP_MARGIN.sub("", said)
    lines = [line.rstrip() for line in said.splitlines()]
    margins = {at: m.end() for at, line in enumerate(lines) if (m := _PYTEST_MARGIN.match(line))}
    return [line[margins.get(at, 0) :] for at, line in enumerate(lines)], set(margins)


def _heading(lines: Sequence[str], at: int) -> re.Match[str] | None:
    heading = _TEST_HEADING.match(lines[at])
    is_bullet = heading and heading["jest"] and any(lines[at + 1 : at + 2])
    return None if is_bullet else heading


def _go_failure(lines: Sequence[str], at: int) -> re.Match[str] | None:
    """A test's failure looks like its log, and is the last that it prints."""
    following = "".join(lines[at + 1 : at + 2])
    is_log = _GO_TEST_LOG.match(following) or "--- PASS" in following
    return None if is_log else _GO_TEST_LOG.match(lines[at])


def _is_underlined(lines: Sequence[str], at: int) -> bool:
    return any(map(_CARETS.match, lines[at : at + 2]))


def _error(lines: Sequence[str], at: int, ends_stack: bool, is_report: bool) -> _Error | None:
    """`is_report` says that a test runner gives this line as the reason for a failure."""
    line = lines[at]
    named = (ends_stack or is_report) and _TYPE_AFTER_A_STACK.match(line)
    named = named or _EXCEPTION_TYPE.search(line)
    if not named and (named := _QUALIFIED_TYPE.search(line)):
        named = None if _OUTPUT.match(line[: named.start()]) else named
    label = named or _LABEL.search(line)
    marker = label or _LOG_LEVEL.search(line) or _ORIGIN.match(line) or _go_failure(lines, at)
    if not marker:
        said = is_report and _cleaned(line + (_rest(lines, at) if line[0].isspace() else ""))
        return _Error(_Rank.LABELLED, said, False) if said else None
    before, message = line[: marker.start()], line[marker.end() :][: 4 * ERROR_CHARS].strip()
    is_printed = is_report or _OUTPUT.match(before) or _TEST_HEADING.match(before)
    lead_in = "" if is_printed else _RUNTIME_LEAD_IN.sub("", before).strip()
    is_in_prose = _count_words(lead_in) > 1 or (lead_in.isalpha() and not lead_in.isupper())
    if is_in_prose:
        message = message.rsplit(before[-1], 1)[0] if before[-1] in "\"'`" else message
        message = _END_OF_QUOTATION.split(message, 1)[0]
    elif line.endswith((":", ": |-")):
        message = message.removesuffix("|-") + (_rest(lines, at) or _neighbour(lines, at))
    elif marker.re is not _LOG_LEVEL:
        message += _detail(lines, at) if message else _neighbour(lines, at)
    kind = "panic" if marker[0].startswith("panicked") else marker[0].rpartition(".")[2].strip(":")
    said = _cleaned(f"{kind}: {message}" if label else message)
    is_empty = not same_error.words(said) or (is_in_prose and not message)
    said = "" if is_empty or (not named and _AFTERMATH.search(said)) else said
    rank = _Rank.LOGGED if marker.re is _LOG_LEVEL else _Rank("Caused by" not in before)
    return _Error(rank, said, is_in_prose)


def _with_test(error: str, heading: re.Match[str] | None) -> str:
    if not (heading and heading.lastindex and _COMPARISON.search(error)):
        return error
    return error + same_error.IN_TEST + heading[heading.lastindex][: ERROR_CHARS // 3].strip()


def _rest(lines: Sequence[str], at: int) -> str:
    """The rest of a message of several lines: up to its stack, or else as far as it is indented."""
    following = [line[:ERROR_CHARS] for line in lines[at + 1 : at + 1 + MESSAGE_LINES] if line]
    rest = list(itertools.takewhile(lambda line: not _FRAME.match(line), following))
    if rest and rest == following:
        indent = rest[0].removesuffix(rest[0].lstrip())
        rest[1:] = itertools.takewhile(lambda line: indent and line.startswith(indent), rest[1:])
    return "".join(f" {line}" for line in rest)


def _detail(lines: Sequence[str], at: int) -> str:
    """The subject may be named only under the source that is quoted, or on a line of its own."""
    following = [line[:ERROR_CHARS] for line in lines[at + 1 : at + 1 + DETAIL_WITHIN_LINES]]
    if following[1:] and _TYPE_AFTER_A_STACK.fullmatch(following[0]) and following[1][:1] == " ":
        return f": {following[0]}"
    has_carets = False
    for line in following:
        if _LABEL.search(line) or _EXCEPTION_TYPE.search(line):
            break
        if carets := _CARETS.match(line):
            has_carets = True
            if carets[1] and _count_words(carets[1]):
                return f": {carets[1]}"
        elif has_carets and _DETAIL.match(line):
            return f", {line.strip()}"
    return ""


def _neighbour(lines: Sequence[str], at: int) -> str:
    """An error with no message is known by its first frame, or else by the code that raised it."""
    frame = filter(_FRAME.match, lines[at + 1 : at + 2])
    before = reversed(lines[max(at - 2 * DETAIL_WITHIN_LINES, 0) : at])
    code = (line for line in before if line.startswith((" ", ">")) and not _CARETS.match(line))
    return next(itertools.chain(frame, code), "").removeprefix(">")[:ERROR_CHARS].strip()


def _cleaned(error: str) -> str:
    error = _FOLDERS.sub("", _VOLATILE.sub("", error[: 4 * ERROR_CHARS]))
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
    return sum(len(word) > 1 and bool(_PROSE_WORD.match(word[:40])) for word in line.split())
