"""Turns a file's bytes into text, and holds the errors that every parser and reader raises."""

import codecs
import json
import re

from thoughtline.errors import InvalidInput

_OPENING_FENCE = re.compile(r"(\s*+)(`{3,}+)\w*+(?=\n)")
_JSON_START = re.compile(r"(?:(?:#|//).*\s+)?[{\[]")
_TRANSCRIPT = re.compile(
    r'"(?:parentUuid|leafUuid|projectHash)"\s*:'
    r'|"type"\s*:\s*"(?:session_meta|response_item|event_msg|gemini)"'
    r'|"type"\s*:\s*"(?:file-history-snapshot|queue-operation)"'
    r'|"type"\s*:\s*"(?:user|assistant)"\s*,[^{]{0,500}"message"\s*:\s*\{'
)


class Unrecognised(InvalidInput):
    """The file is in no format that can be imported, as opposed to being a damaged one."""


class PassedOver(Unrecognised):
    """The file looks like something to import, so a report says why it is not."""


def is_transcript(text: str) -> bool:
    """By its first line, or by its second, since the first may be cut off or damaged."""
    second = text.find("\n") + 1
    starts = (text[at : at + 4_000].lstrip("\ufeff \t\r\n") for at in (0, second))
    return any(_JSON_START.match(start) and _TRANSCRIPT.search(start) for start in starts)


def refuse_transcript(text: str) -> None:
    if is_transcript(text):
        raise Unrecognised(
            "line 1: the file is an agent's transcript. Give its path to `thoughtline import`, "
            "which takes only the thoughts from it."
        )


def fault(line: int, cause: str) -> InvalidInput:
    return InvalidInput(f"line {line}: {cause}. Nothing was imported.")


def line_at(text: str, offset: int) -> int:
    """The number of the line that holds `offset`. Blank lines at the end do not count."""
    return text.count("\n", 0, min(offset, len(text.rstrip()))) + 1


def decode(data: bytes | str, repairs: list[str]) -> str:
    """The text with LF line ends, and with no byte-order mark, end padding or code fence."""
    text = data if isinstance(data, str) else _decode(data, repairs)
    text = text.lstrip("\ufeff").rstrip("\0\x1a")
    text = re.sub(r"(?<!\r)\r++\n|\r", "\n", text) if "\r" in text else text
    opening = _OPENING_FENCE.match(text)
    if opening and text.rstrip().endswith(f"\n{opening[2]}"):
        return opening[1] + text[opening.end() :].rstrip().removesuffix(opening[2])
    return text


def _decode(data: bytes, repairs: list[str]) -> str:
    """Nothing is guessed from how the text looks: detectors misread valid UTF-8 in small files."""
    try:
        # A crash can cut the last line in the middle of a character, which is then dropped.
        return codecs.getincrementaldecoder(json.detect_encoding(data))().decode(data)
    except UnicodeDecodeError as error:
        before = data[: error.start]
    if b"\0" in data:
        raise Unrecognised(
            "the file is not text. Give a backup to `thoughtline restore`, and a SQLite database "
            "to `thoughtline import`. Unpack anything else, or save it as UTF-8."
        )
    line, text = before.count(b"\n") + 1, data.decode("cp1252", "replace")
    # Valid UTF-8 beyond ASCII before the bad byte means that the file is damaged UTF-8.
    if not before.isascii() or "\ufffd" in text:
        raise fault(line, "the text is not valid UTF-8. Save it as UTF-8")
    repairs.append(f"Line {line} is not UTF-8, so the file was read as Windows-1252.")
    return text
