"""Finds one text however it has been stored: in any case, rewrapped, escaped or cut short.

The stored text is unescaped one layer at a time, and each layer is searched as plain text. So the
cost is linear in the two lengths, however repetitive either is.
"""

import bisect
import functools
import json
import re
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple, TypeAlias
from urllib.parse import unquote

from thoughtline.core import text
from thoughtline.credentials import REDACTED

# A shorter start before an ellipsis is as likely to be that of another word.
SHORTEST_CUT = 5

Span: TypeAlias = tuple[int, int]


class _Decoder(NamedTuple):
    pattern: re.Pattern[str]
    decode: Callable[[re.Match[str]], str]


_HEX = "[0-9a-fA-F]{4}"
_BACKSLASHES = _Decoder(
    re.compile(
        rf"\\(?:(u(?=[dD][89abAB]){_HEX}\\u{_HEX}|u(?![dD][89abAB]){_HEX}|[nrt])|[^\w\s]|_)"
    ),
    lambda escape: json.loads(f'"{escape[0]}"') if escape[1] else escape[0][1],
)
_MERMAID = _Decoder(re.compile("#([0-9]{1,6});"), lambda escape: chr(int(escape[1])))
_URL = _Decoder(
    re.compile("%(?:[0-7][0-9A-F]|[C-F][0-9A-F](?:%[89AB][0-9A-F]){1,3})", re.IGNORECASE),
    lambda escape: unquote(escape[0]),
)
# `text.flat` puts each line of a fenced block in backticks.
_CODE_LINES = _Decoder(re.compile("`{1,3} ⏎(?: `+|(?=…))"), lambda _: "\n")
# Outermost first: an export can quote JSON that holds JSON, or a URL that holds another.
_LAYERS = (*[_BACKSLASHES] * 4, _MERMAID, _BACKSLASHES, _BACKSLASHES, _URL, _BACKSLASHES, _URL)
# The last class holds every letter that `casefold` turns into several.
_FOLDING = _Decoder(
    re.compile(r"([\s⏎]{2,}|[^\S ]|⏎)|(\\\\+)|([İı])|[ßŉǰΐΰևẖ-ẞὐ-ῼﬀ-ﬗ]"),
    lambda found: " \\i"[found.lastindex - 1] if found.lastindex else found[0].casefold(),
)
_LONGEST_ESCAPE = 25
_PART_OF_AN_ESCAPE = re.compile(rf"(?=[\\%#])[0-9a-fu%#;\\]{{1,{_LONGEST_ESCAPE}}}|")


class _Reading:
    """A text with some of its escapes decoded, which knows where each character came from."""

    def __init__(self, said: str, source: "tuple[_Reading, _Decoder] | None" = None) -> None:
        self.text = said
        self._source = source

    def decoded(self, decoder: _Decoder) -> "_Reading":
        said = decoder.pattern.sub(decoder.decode, self.text)
        return self if said == self.text else _Reading(said, (self, decoder))

    def stored_span(self, start: int, end: int) -> Span:
        if not self._source:
            return start, end
        return self._source[0].stored_span(self._origin(start)[0], self._origin(end - 1)[1])

    def _origin(self, position: int) -> Span:
        """What the character at `position` was decoded from."""
        index = bisect.bisect(self._escapes, position, key=lambda escape: escape[0]) - 1
        _, end, origin = self._escapes[index]
        plain = origin[1] + position - end
        return origin if position < end else (plain, plain + 1)

    @functools.cached_property
    def _escapes(self) -> list[tuple[int, int, Span]]:
        """Where each decoded escape starts and ends here, and its span in the source."""
        assert self._source
        source, decoder = self._source
        escapes, shift = [(0, 0, (0, 0))], 0
        for escape in decoder.pattern.finditer(source.text):
            start = escape.start() + shift
            end = start + len(decoder.decode(escape))
            escapes.append((start, end, escape.span()))
            shift = end - escape.end()
        return escapes


class Spellings:
    def __init__(self, wanted: str) -> None:
        self._wanted = _Reading(wanted).decoded(_FOLDING).text.casefold()
        # No escape changes these characters, so most texts are ruled out without decoding.
        # The letter i is left out because Turkish has two more.
        self._longest_word = max(re.findall("[A-HJ-Za-hj-z0-9]*", wanted), key=len).lower()
        has_fence = "\n" in wanted and text.FENCED in text.masked(wanted)
        self._without_fences = Spellings(text.flat(wanted)) if has_fence else None

    def redact(self, said: str) -> str:
        if self._without_fences:
            said = self._without_fences.redact(said)
        if self._longest_word not in said.casefold():
            return said
        return _redacted(said, self._whole)

    def redact_in_copy(self, copy: str, shortest_cut: int = SHORTEST_CUT) -> str:
        """For what the server has quoted, and may have cut off in the middle of the text."""
        copy = self.redact(copy)
        if self._without_fences:
            copy = self._without_fences.redact_in_copy(copy, shortest_cut)
        if text.ELLIPSIS not in copy:
            return copy
        return _redacted(copy, lambda folded: self._cut_off(folded, shortest_cut))

    def _whole(self, folded: str) -> Iterator[Span]:
        end = 0
        while self._wanted and (start := folded.find(self._wanted, end)) >= 0:
            end = start + len(self._wanted)
            yield start, end

    def _cut_off(self, folded: str, shortest: int) -> Iterator[Span]:
        """The starts of the text that run up to an ellipsis, by Knuth, Morris and Pratt."""
        read = matched = 0
        for ellipsis in re.finditer(text.ELLIPSIS, folded):
            cut = ellipsis.start()
            if (earliest := cut - len(self._wanted) - _LONGEST_ESCAPE) > read:
                read, matched = earliest, 0
            for position in range(read, cut):
                matched = self._advanced(matched, folded[position], self._borders)
                if matched >= shortest and _PART_OF_AN_ESCAPE.fullmatch(folded, position + 1, cut):
                    yield position + 1 - matched, cut
            read = cut

    @functools.cached_property
    def _borders(self) -> list[int]:
        """For the text's start of each length, the longest shorter start that it ends with."""
        borders = [0, 0]
        for character in self._wanted[1:]:
            borders.append(self._advanced(borders[-1], character, borders))
        return borders

    def _advanced(self, matched: int, character: str, borders: list[int]) -> int:
        while not self._wanted.startswith(character, matched):
            if not matched:
                return 0
            matched = borders[matched]
        return matched + 1


def _redacted(said: str, find: Callable[[str], Iterable[Span]]) -> str:
    spans = [
        folded.stored_span(*span)
        for folded in (reading.decoded(_FOLDING) for reading in _with_code_lines(_readings(said)))
        for span in find(folded.text.casefold())
    ]
    parts: list[str] = []
    done = 0
    for start, end in sorted(spans):
        if start >= done:
            parts += said[done:start], REDACTED
        done = max(done, end)
    return "".join(parts) + said[done:]


def _readings(said: str) -> Iterator[_Reading]:
    yield (reading := _Reading(said))
    for decoder in _LAYERS:
        if (decoded := reading.decoded(decoder)) is not reading:
            yield (reading := decoded)


def _with_code_lines(readings: Iterable[_Reading]) -> Iterator[_Reading]:
    for reading in readings:
        yield reading
        if text.LINE_BREAK in reading.text:
            yield reading.decoded(_CODE_LINES)
