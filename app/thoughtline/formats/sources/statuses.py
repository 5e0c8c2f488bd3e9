"""Whether a record is in force. In doubt it is a proposal, which is never told as decided."""

import re
from datetime import UTC, datetime

from thoughtline.formats.sources import outline
from thoughtline.formats.sources.outline import Outline
from thoughtline.models import SourceStatus

FIELD = "(?:(?:current|decision|adr|document) )?status|state"
WORDS: dict[SourceStatus, str] = {
    "superseded": "super[sc]eded|replaced",
    "rejected": "rejected|declined|withdrawn|abandoned",
    "deprecated": "deprecated|obsoleted?|retired",
    "reverted": "reverted",
    "": "accepted|approved|active|adopted|agreed|decided|implemented|done|final|finali[sz]ed"
    "|completed?|amended|amends",
}

_FOLDERS = re.compile("proposed|proposals?|drafts?|rejected|superseded|deprecated", re.IGNORECASE)
_VOID = re.compile(r"~~.*?~~|<!--.*?(?:-->|$)|\[ \].*|\[[xX]\](?!\()")
_UNDATED = datetime.max.replace(tzinfo=UTC)


def said(document: Outline, folder: str) -> str:
    """The words that give its status, or "" if there are none."""
    lines = [*document.fields(FIELD)][:1]
    lines += (line for section in document.find(FIELD) for line in section.lines)
    if not lines:
        return folder if _FOLDERS.fullmatch(folder) else ""
    left = (outline.plain(_VOID.sub("", line)).strip("-+ ") for line in lines)
    first, *rest = list(filter(None, left)) or ["not filled in"]
    # A record may keep a log of its statuses, in either order.
    logged = (line for line in rest if outline.date(line) and meaning(line) != "proposed")
    return max([first, *logged], key=_precedence)


def _precedence(line: str) -> tuple[bool, datetime]:
    return meaning(line) not in ("", "proposed"), outline.date(line) or _UNDATED


def meaning(words: str) -> SourceStatus:
    """Only the start counts: a record may keep its template's list of the other statuses."""
    start = re.sub(r"^[\W\d_]*(?:part\w+ (?=super|replaced))?", "", words.casefold())
    known = (status for status, each in WORDS.items() if re.match(rf"(?:{each})(?![a-z])", start))
    return next(known, "proposed" if words else "")
