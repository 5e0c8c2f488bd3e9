"""Makes a prompt or a command's output fit to leave the machine: masked, and then cut."""

from thoughtline import credentials

_GAP = "\n…\n"


def both_ends(text: str, chars: int) -> str:
    """At most `chars` of it. What matters in a long text may be at its start or at its end."""
    text = credentials.COLOUR.sub("", text).strip()
    half = (chars - len(_GAP)) // 2
    if len(text) > chars:
        head, tail = _masked(text, 0, half), _masked(text, len(text) - half, len(text))
    elif len(head := _masked(text, 0, len(text))) > chars:
        tail = head
    else:
        return head
    return head[:half] + _GAP + tail[-half:]


def _masked(text: str, start: int, end: int) -> str:
    """The text around the part is read too, since half of a credential is not known for one."""
    before = min(start, credentials.OVERLAP_CHARS)
    around = text[start - before : end + credentials.OVERLAP_CHARS]
    found = [
        each._replace(start=max(0, each.start - before), end=each.end - before)
        for each in credentials.find(around)
        if before < each.end and each.start - before < end - start
    ]
    return credentials.masked(text[start:end], found)
