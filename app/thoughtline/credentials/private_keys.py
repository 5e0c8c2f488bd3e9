"""Finds the lines of a PEM, OpenSSH or PGP private key, and none of the text around them."""

import re
from collections.abc import Iterator

from thoughtline.credentials import values

_LABEL = "[A-Z0-9 ]{0,20}PRIVATE KEY(?: BLOCK)?-----"
# Between the lines of a key, also where it is quoted, shortened, or a string in code or in JSON.
_BREAK = r"""(?:[\s"'>,#…]|\\{1,8}[nr]|\+\s|\.\.\.)*+"""
_HEADER = r"(?:Proc-Type|DEK-Info): [\w,-]{1,80}+|(?:Version|Comment): [^\n\\]{1,100}+"
_BLOCK = re.compile(
    rf"-----BEGIN {_LABEL}(?:{_BREAK}(?:{_HEADER})){{0,4}}+"
    rf"(?P<body>(?:[^-]++|-(?!----))*+)(?P<end>-----END {_LABEL})?"
)
_LINE = re.compile(r"\\{1,8}[nr]|\+\s|(?P<base64>(?:[A-Za-z0-9+/=]|\\/)++)")
_GAP = re.compile(_BREAK)
# The last line can be of any length, and PGP adds a checksum.
_ENDING = re.compile(rf"(?:{_BREAK}(?:[A-Za-z0-9+/=]|\\/){{1,76}}+)?(?:{_BREAK}=\S{{4}})?{_BREAK}")


def find(text: str) -> Iterator[tuple[int, int, str]]:
    for block in _BLOCK.finditer(text):
        if spans := _runs_of_lines(block):
            if block["end"] and _ENDING.fullmatch(text, spans[-1][1], block.start("end")):
                spans[-1] = spans[-1][0], block.end()
            yield from ((start, end, "private key") for start, end in spans)


def _runs_of_lines(block: re.Match[str]) -> list[tuple[int, int]]:
    """There are several where line numbers, a log's prefixes or remarks come between the lines."""
    spans: list[tuple[int, int]] = []
    start, end = block.start(), block.start("body")
    is_next = True
    for line in _LINE.finditer(block.string, *block.span("body")):
        if not (said := line["base64"]):
            continue
        is_next = is_next and bool(_GAP.fullmatch(block.string, end, line.start()))
        is_last = spans and block["end"] and block.start("end") - line.end() < 60
        if is_next and _goes_on(said, is_first=not spans):
            spans[-1:] = [(start, line.end())]
        elif (60 <= len(said) <= 80 or is_last) and _goes_on(said, is_first=False):
            start, is_next = line.start(), True
            spans.append(line.span())
        else:
            is_next = False
        end = line.end()
    return spans


def _goes_on(line: str, *, is_first: bool) -> bool:
    """Base64 has both cases, which a hash or a word that follows a cut-off key does not."""
    if line.isdigit() or (line.islower() and not line.endswith("==")):
        return False
    is_last = line.endswith("=") and len(line.replace("\\", "")) % 4 == 0
    is_long = len(line) >= 60 or (is_first and line.startswith("MI") and len(line) >= 16)
    return is_last or is_long or (len(line) >= 12 and values.is_random(line))
