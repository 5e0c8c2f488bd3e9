"""Escapes stored text, so that it cannot act as markup in a Markdown document."""

import re

from thoughtline.core.text import flat

# An underscore between two letters means nothing to Markdown, so snake_case is left alone.
_EDGE_UNDERSCORE = r"(?<![^\W_])_|_(?![^\W_])"
_INLINE_MARKUP = re.compile(rf"[\\`*\[\]<>&#|~$]|{_EDGE_UNDERSCORE}")
_LIST_MARKER = re.compile(r"\A([0-9]*)([-+=.)])")
_NOT_PLAIN = re.compile(rf"\A\W|\A[0-9]+[.)]|[\\*\[<&~$\n\r]|{_EDGE_UNDERSCORE}")
_BACKTICKS = re.compile(r"`{3,}")
_CHAT_MARKUP = re.compile(
    r"(?P<code>(?P<ticks>`+)(?!`).*?(?<!`)(?P=ticks)(?!`))|`+"
    r"|[\[\]<]|\\(?![^\W_])|\A[#>~_]"
)
_STAR_MARKER = re.compile(r"\A\*(?= |\Z)")


def inline(text: str) -> str:
    """For a heading or a list item: on one line, with all markup escaped."""
    escaped = _INLINE_MARKUP.sub(r"\\\g<0>", flat(text))
    return _LIST_MARKER.sub(r"\1\\\2", escaped)


def for_chat(text: str) -> str:
    """Like `inline`, but emphasis and code stay as they were typed, to read well unrendered.

    It can still open no block, link or tag, and leaves no backtick to pair with another text's.
    """

    def escaped(found: re.Match[str]) -> str:
        if not found[0].startswith("`"):
            return "\\" + found[0]
        # A bare address runs on to the next space, and would take the opening backtick with it.
        word = line[: found.start()].rpartition(" ")[2].lower()
        gap = " " if "://" in word or "www." in word else ""
        return gap + (found["code"] or "`{0} {0} {0}`".format(found[0]))

    line = _STAR_MARKER.sub("•", flat(text))
    return _LIST_MARKER.sub(r"\1\\\2", _CHAT_MARKUP.sub(escaped, line))


def block(text: str) -> str:
    """Keeps `text` exact. A plain line becomes a quote, which wraps; other text is fenced."""
    return fenced(text) if _NOT_PLAIN.search(text) else f"> {text}"


def fenced(text: str, language: str = "text") -> str:
    longest = max(map(len, _BACKTICKS.findall(text)), default=2)
    fence = "`" * (longest + 1)
    return f"{fence}{language}\n{text}\n{fence}"


def bullets(items: list[str]) -> str:
    """A list of items that are Markdown already."""
    return "\n".join(f"- {item}" for item in items)
