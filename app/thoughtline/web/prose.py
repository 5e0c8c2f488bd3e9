"""Shows stored text on a page: as Markdown or as written, whole or visibly cut."""

import re
from collections.abc import Collection
from html import unescape

from markupsafe import Markup, escape

from thoughtline.core import text
from thoughtline.core.retrieval import snippets
from thoughtline.web import markup

# Parsing time grows with the number of markup characters. Past this budget, text is shown plain.
MARKS_PER_PAGE = 30_000

_MARK = re.compile(r"[\n!#&*+<>\[\\\]_`|~-]")
# Most steps are a single line with no markup, which needs no parsing.
_PLAIN = re.compile(r"(?!.*  )[^\W\d_][^\n\r\t*_`\[<~]*")
_TABLE_RULE = re.compile(r"-[ \t:]*\||\|[ \t:]*-")
_TAG = re.compile(r"(<[^>]*>)")


class Prose:
    """Renders the texts of one page.

    A text longer than `chars` is cut, and ends in a link to `rest`. A query that clips a text must
    therefore read more of it than `chars`.
    """

    def __init__(self, *, as_written: bool = False) -> None:
        self.as_written = as_written
        self._budget = MARKS_PER_PAGE

    def blocks(
        self, source: str, chars: int | None = None, rest: str = "", *, own_budget: bool = False
    ) -> Markup:
        """`own_budget` is for the step that a permalink names, which should always be rendered."""
        shown = text.cut(source, chars) if chars else source
        link = Markup('<p class="rest">{}</p>').format(_link(rest)) if shown != source else ""
        if self.as_written:
            return Markup('<pre class="verbatim">\n{}</pre>').format(shown) + link
        if _PLAIN.fullmatch(shown):
            return Markup("<p>{}</p>").format(shown) + link
        if (Prose() if own_budget else self)._spend(shown) and (html := markup.blocks(shown)):
            return Markup(html) + link
        return Markup('<p class="verbatim">{}</p>').format(shown) + link

    def line(self, source: str, chars: int | None = None, rest: str = "") -> Markup:
        """Without `chars`, `rest` is for a text that `text.line` may have cut already."""
        shown = text.cut(source, chars) if chars else source
        is_cut = shown != source if chars else rest and shown.endswith(text.ELLIPSIS)
        is_plain = self.as_written or _PLAIN.fullmatch(shown) or not self._spend(shown)
        html = escape(text.flat(shown)) if is_plain else Markup(markup.line(shown))
        return html + " " + _link(rest) if is_cut else html

    def _spend(self, source: str) -> bool:
        cost = len(_MARK.findall(source))
        if _TABLE_RULE.search(source):
            # A table's short rows are filled out with empty cells.
            lines = re.split("[\r\n]", source)
            cost += len(lines) * max(line.count("|") for line in lines)
        if cost > self._budget:
            return False
        self._budget -= cost
        return True


def _link(rest: str) -> Markup:
    return Markup('<a class="more" href="{}">Read the rest</a>').format(rest)


def highlighted(content: str, terms: Collection[str], anchor_at: int | None = None) -> Markup:
    parts, at = [], 0
    for start, end, _ in snippets.matches(content, terms):
        mark = Markup('<mark id="found">{}</mark>' if start == anchor_at else "<mark>{}</mark>")
        # Matches overlap in scripts that are searched by pairs of characters.
        start = max(start, at)
        parts += [escape(content[at:start]), mark.format(content[start:end])]
        at = end
    return Markup().join([*parts, content[at:]])


def found(html: str, terms: Collection[str]) -> Markup:
    """Marks `terms` in rendered HTML. The mark where a search's snippet began is `#found`."""
    parts = _TAG.split(html)
    texts = [unescape(part) for part in parts[::2]]
    best = snippets.densest(" ".join(texts), terms)
    for at, content in enumerate(texts):
        parts[2 * at] = highlighted(content, terms, anchor_at=best)
        best -= len(content) + 1
    return Markup("".join(parts))
