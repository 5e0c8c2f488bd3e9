"""A project is only a label. Case and surrounding spaces do not matter."""

from thoughtline.core import text
from thoughtline.errors import LimitExceeded
from thoughtline.models import MAX_PROJECT_CHARS


def label(name: str | None) -> str | None:
    folded = text.storable(name or "").strip().casefold()
    if len(folded) > MAX_PROJECT_CHARS:
        raise LimitExceeded(
            f"a project's name has at most {MAX_PROJECT_CHARS} characters. Use a shorter one."
        )
    return folded or None
