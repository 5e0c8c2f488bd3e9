"""A digest as Markdown, short enough to paste into a chat."""

from datetime import datetime, time

from thoughtline.core import links, text
from thoughtline.core.views.digest import Digest, Item, Period
from thoughtline.formats.writers.quoting import bullets, for_chat

TITLE_CHARS = 80
NOTHING = "Nothing was concluded, decided, ruled out or left open."
PARTIAL = "The period holds more than a digest reads, so its earliest work is left out."


def document(digest: Digest, base_url: str | None) -> str:
    """Without a `base_url`, sessions are named by their ids."""
    of_project = f" of {for_chat(digest.project)}" if digest.project else ""
    parts = [f"# Digest{of_project}, {span(digest.period)}"]
    parts += [totals(digest)] if digest.sections else []
    for heading, (items, total) in digest.sections.items():
        more = [f"And {total - len(items):,} more."] if total > len(items) else []
        lines = [_line(item, base_url) for item in items]
        parts += [f"## {heading} ({total:,})", bullets(lines + more)]
    parts += [] if digest.sections else [NOTHING]
    parts += [PARTIAL] if digest.is_partial else []
    return "\n\n".join(parts) + "\n"


def totals(digest: Digest) -> str:
    count = digest.totals
    return (
        f"{text.counted(count['recorded'], 'finding')} recorded, {count['checked']:,} checked. "
        f"{text.counted(count['reached'], 'finding')} reached someone else, of which "
        f"{count['confirmed']:,} then confirmed, {count['wrong']:,} marked wrong and "
        f"{count['outdated']:,} marked outdated."
    )


def span(period: Period) -> str:
    """In the time zone that the period's start was given in."""
    since, until = _moment(period.since), _moment(period.until.astimezone(period.since.tzinfo))
    days = since if since == until else f"{since} to {until}"
    return f"{days} ({period.since.tzname()})"


def _moment(moment: datetime) -> str:
    is_whole_day = moment.time() in (time.min, time.max)
    return moment.date().isoformat() if is_whole_day else f"{moment:%Y-%m-%d %H:%M}"


def _line(item: Item, base_url: str | None) -> str:
    session = item.session
    title = for_chat(text.line(session.title, TITLE_CHARS))
    named = (
        f"[{title}]({base_url}{links.session_path(session.id)})"
        if base_url
        else f"{title} (session {for_chat(session.id)})"
    )
    said = [(item.label, item.text), *item.sequel]
    parts = [": ".join(map(for_chat, filter(None, pair))) for pair in said]
    marked = f", marked {item.mark.kind}" if item.mark else ""
    return " — ".join(filter(None, [*parts, f"{named}, {for_chat(item.credit)}{marked}"]))
