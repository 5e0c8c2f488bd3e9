"""Cleaning, shortening and quoting users' text."""

import difflib
import json
import re
import textwrap
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator

import pydantic_core

_UNSTORABLE = re.compile("[\0\ud800-\udfff]")
ELLIPSIS = "…"
LINE_BREAK = "⏎"
FENCED, INLINE = "\1", "\2"
"""What `masked` puts in the place of code."""

# A fence that is never closed runs to the end, as it does in Markdown and in a clipped text.
_CODE = re.compile(
    r"(?P<fence>`{3,9}+|^~{3,9}+(?=\w*\r?$))`*+(?:[\w+#-]*+[ \t\r]*+\n)?"
    r"(?P<lines>(?s:.*?))(?:(?P=fence)[`~]*|\Z)"
    r"|(?<!`)(?P<ticks>``?)(?!`)[^\n]+?(?<!`)(?P=ticks)(?!`)",
    re.MULTILINE,
)
# A line that ends as a sentence does, or that starts with a capital and has nothing but words.
_PROSE = re.compile(
    r""".*(?:(?:[^\s./][.!?:,]|[。！？：，…⏎])[*_"”)]{0,4}|\w\*\*)"""
    r"|(?:#+ )?[^\W\da-z_][^\W\dA-Z_]*(?:[ ,'’]+\w+)*"
)
_ITEM = r"[ \t]*(?:[-*•✅☐] |\d{1,2}[.)] |\d{1,2}、)"
_ABBREVIATIONS = ("e.g", "i.e", "vs", "cf", "approx", "incl", "fig", "dr", "mr", "mrs", "prof")
_NOT_ABBREVIATED = "".join(rf"(?<!\b(?i:{re.escape(short)})\.)" for short in _ABBREVIATIONS)
_SENTENCE_END = re.compile(
    # A mark that stands alone is code, as in `find . -name` and `ok ? 1 : 0`, or else French.
    rf"""[.!?](?<![\s./].){_NOT_ABBREVIATED}(?<!^\d\.)(?<!^\d\d\.)(?<![.:\s]\s\d\.)[*"”)]*(?=\s)"""
    r"|(?:[!?]|\.\.\.|/\.)(?=\s+[A-ZÀ-Ý][a-zà-ÿ'’]+ \w)|[。！？]\**"
    rf"|\n(?=[ \t\r]*\n|{_ITEM}|#+ [^a-z])|^#+ [^a-z\n].*|{FENCED}+|(?s:.)(?={FENCED})",
    re.MULTILINE,
)


def storable(text: str) -> str:
    """Postgres cannot hold NUL, and UTF-8 cannot hold a lone surrogate."""
    if text.isascii():
        return text.replace("\0", "\ufffd")
    return _UNSTORABLE.sub("\ufffd", text)


def line(text: str, chars: int) -> str:
    """`text` on one line of at most `chars` characters."""
    return cut(flat(text, chars), chars)


def flat(text: str, enough: int | None = None) -> str:
    """`text` on one line, or at least more than `enough` characters of that.

    Code keeps its spacing, and a fenced block becomes a code span for each line. A line break is
    shown wherever it may part two commands, fenced or not.
    """
    shown, last = "", ""
    for each in _lines(text.strip()):
        if last:
            shown += " " if _PROSE.fullmatch(last) else f" {LINE_BREAK} "
        shown, last = shown + each, each
        if enough is not None and len(shown) > enough:
            break
    return shown


def _lines(text: str) -> Iterator[str]:
    """Those that are not blank, with the spaces outside code collapsed."""
    start = 0
    for code in _code(text):
        if code["fence"]:
            yield from filter(None, map(_collapsed, text[start : code.start()].splitlines()))
            yield from map(_span, filter(str.strip, textwrap.dedent(code["lines"]).splitlines()))
            start = code.end()
    yield from filter(None, map(_collapsed, text[start:].splitlines()))


def _code(text: str) -> Iterable[re.Match[str]]:
    return _CODE.finditer(text) if "`" in text or "~~~" in text else ()


def _collapsed(prose: str) -> str:
    if "`" not in prose:
        return " ".join(prose.split())
    words = re.finditer(r"\S+", masked(prose))
    return " ".join(prose[word.start() : word.end()] for word in words)


def _span(code: str) -> str:
    ticks = "`" * max(map(len, re.findall("`+", code)), default=0)
    return f"`{ticks} {code.rstrip()} {ticks}`" if ticks else f"`{code.rstrip()}`"


def cut(text: str, chars: int) -> str:
    """At most `chars` characters, cut between words where it can be.

    A code span or a fenced line is left out whole, unless nothing else would be left.
    """
    if len(text) <= chars:
        return text
    head = text[: chars - 1]
    words = head if text[chars - 1].isspace() else head.rpartition(" ")[0]
    end = len(words) if len(words) > min(chars * 0.7, chars - 8) else len(head)
    code = next((each for each in _code(text) if each.end() > end), None)
    if code and code.start() < end:
        if start := text.rfind("\n", code.start(), end) + 1:
            return text[:start] + ELLIPSIS
        end = code.start() or end
    return text[:end].rstrip() + ELLIPSIS


def masked(text: str) -> str:
    """`text` with each character of code replaced, so that no pattern takes code for prose."""
    if not any(_code(text)):
        return text
    return _CODE.sub(lambda code: (FENCED if code["fence"] else INLINE) * len(code[0]), text)


def ends(said: str, chars: int) -> str:
    return said if len(said) <= chars else f"{said[: chars // 2]}\n{said[-chars // 2 :]}"


def line_of_bytes(text: str, size: int) -> str:
    """Like `line`, but measured as it is sent: in bytes of UTF-8 inside a JSON string."""
    shortened = line(text, max(size, 1))
    while len(shortened) > 1 and (used := wire_size(shortened)) > size:
        shortened = line(shortened, max(1, min(len(shortened) - 1, len(shortened) * size // used)))
    return shortened


def wire_size(text: str) -> int:
    return len(pydantic_core.to_json(storable(text))) - 2


def sentences(text: str) -> Iterator[str]:
    """Each on one line. A heading, a list's item and a fenced block are sentences too."""
    return filter(None, (flat(text[place]) for place in sentence_places(masked(text))))


def sentence_places(mask: str) -> Iterator[slice]:
    """Where the sentences of a `masked` text are, without the space around them."""
    start = 0
    for end in (*(found.end() for found in _SENTENCE_END.finditer(mask)), len(mask)):
        if said := mask[start:end].lstrip():
            yield slice(end - len(said), end - len(said) + len(said.rstrip()))
        start = end


def without_item_mark(sentence: str) -> str:
    mark = re.match(_ITEM, sentence)
    return sentence[mark.end() :] if mark else sentence


def quoted(text: str, chars: int = 60) -> str:
    """A name or value for a message: bounded, on one line, and plainly not part of the message."""
    shown = text if len(text) <= chars else text[: chars - 1] + ELLIPSIS
    return json.dumps(shown, ensure_ascii=False)


def listed(names: Iterable[str], most: int = 10) -> str:
    everything = list(names)
    shown = ", ".join(quoted(name) for name in everything[:most])
    return f"{shown} and {len(everything) - most} more" if len(everything) > most else shown


def counted(count: int, noun: str, plural: str | None = None) -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def renamed(names: Collection[str], rename: Callable[[str], str]) -> dict[str, str]:
    """The new name of each that `rename` changes. A number keeps apart those that would collide."""
    new_names = {}
    taken = set(names)
    last_number: Counter[str] = Counter()
    for name in names:
        new = stem = rename(name)
        if new != name:
            while new in taken:
                last_number[stem] += 1
                new = f"{stem} ({last_number[stem] + 1})"
            taken.add(new)
            new_names[name] = new
    return new_names


def nearest(name: str, known: Iterable[str], most: int = 3) -> list[str]:
    """Known names that contain `name`, are contained in it or are spelled much like it."""
    wanted = name[:100].casefold()
    by_folded = {candidate[:100].casefold(): candidate for candidate in known}
    overlapping = [f for f in by_folded if wanted in f or (len(f) > 1 and f in wanted)]
    overlapping.sort(key=lambda folded: (not folded.startswith(wanted), len(folded)))
    alike = difflib.get_close_matches(wanted, by_folded, n=most)
    return [by_folded[folded] for folded in dict.fromkeys(overlapping + alike)][:most]
