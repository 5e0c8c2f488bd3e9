"""The Markdown that pages render: CommonMark, less what would change a path, a pattern or code.

Models write such things outside backticks all the time. Markup that is left as text costs a reader
little, and a character that is taken for markup is gone, so doubtful markup stays text.
"""

import itertools
import re
from collections.abc import Sequence

from markdown_it import MarkdownIt
from markdown_it.common.utils import escapeHtml
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token

from thoughtline.core import text

MAX_NESTING = 12

_WEB_ADDRESS = re.compile(r"https?://[^\s/]\S*|mailto:\S+", re.IGNORECASE)

# Stored text has no NUL, so one can be put before a line's first character to keep it as text.
_GUARD = "\0"
_NOT_A_BLOCK = re.compile(
    r"""^[ \t]*(?:(?:[-*]|\d+[.)])[ ]+)??(?=  # at the start of a line or of a list's item:
        \+                                  # a sign, or an added line
      | >[^ \n]                             # >>> of a prompt, >= 5, >out.txt
      | >[ ]\d(?!\d*[.)][ ])                # > 5, unlike a quoted list
      | \*(?:[ ][*\d][*\d/,-]*){4}          # a cron schedule
      | ~~~+[ ]*[^\w\s~]                    # a traceback's ~~~^^^
      | \#[ ]+[a-z]\S*[ ]                   # a comment, in lower case
      | \#[ ].*\n(?![ \t]*$|[-*>|`]|\#\#|\d+[.)]|[A-Z][a-z]*[ ,:]|[^\0-\x7f])  # or above code
    )""",
    re.MULTILINE | re.VERBOSE,
)
# An underline makes a heading only of a title: it may also divide a conflict or a YAML file.
_UNDERLINE = re.compile(r"^ {0,3}(?=(?:=+|-+) *$)", re.MULTILINE)
_TITLE = re.compile(r"[^\W\d_a-z][^\n:=]*\n")
_RUN_OF_LINES = re.compile(r"(?:^.+\n?)+", re.MULTILINE)
_ADDED, _REMOVED, _COMMENT, _STARRED = (
    re.compile(rf"^[ \t]*(?={re.escape(sign)})", re.MULTILINE) for sign in ("+", "-", "/*", "*")
)
_HEADING_MARK = re.compile(r"^#{1,6} ", re.MULTILINE)
_LANGUAGE = re.compile(r"[\w+#-]{0,20}")
_BLOCK_MARKS = dict.fromkeys(map(ord, " \t\n\0>#*-_=|:.)`~\\"))
_SPACING = re.compile(r"(?<=\n) +|[ \t]{2,}|\t")

# Scripts from Thai onwards may have emphasis in the middle of a run of letters.
_LETTER = r"[^\W\u0e00-\U0010ffff]"
_CONTEXT_CHARS = 24
_JOINED_BEFORE = re.compile(rf"(?:{_LETTER}|[)\]\\])\Z")
_JOINED_AFTER = re.compile(_LETTER)
_CODE_AFTER = re.compile(r"[/\\(\[{*+=$^]|\.\w")
_SAYS_SOMETHING = re.compile(r"[^ -/:-@\[-`{-~]")
# What lies between the stars of two globs, as in `"**", "a/**"` or `com.**, org.**`.
_BETWEEN_GLOBS = re.compile(r"""\A(?:[,;)\]]|["'][\s,]|/\*)|(?:[/\\(\[]|\s["'])\Z""")


def is_link(address: str) -> bool:
    return _WEB_ADDRESS.fullmatch(address) is not None


class _Markdown(MarkdownIt):
    def validateLink(self, url: str) -> bool:
        return is_link(url)

    def normalizeLinkText(self, link: str) -> str:
        return link


def _backslash(state: StateInline, silent: bool) -> bool:
    """A backslash keeps the next character from being markup, and is itself shown."""
    pair = state.src[state.pos : min(state.pos + 2, state.posMax)]
    if pair[0] != "\\":
        return False
    if not silent:
        state.push("text", "", 0).content = pair
    state.pos += len(pair)
    return True


# Images become links. Link references are off, since they can hide text or multiply it.
_MARKDOWN = (
    _Markdown("commonmark", {"html": False, "maxNesting": MAX_NESTING})
    .enable(["table", "strikethrough"])
    .disable(["image", "reference", "entity", "newline", "normalize"])
)
_MARKDOWN.inline.ruler.at("escape", _backslash)


def blocks(source: str) -> str | None:
    """HTML, or None if the parser drops text, as it does a row's extra cells and deep nesting."""
    guarded = _guarded(source)
    tokens = _MARKDOWN.parse(guarded)
    kept = "".join(token.info + token.content for token in tokens)
    if len(kept.translate(_BLOCK_MARKS).strip()) < len(guarded.translate(_BLOCK_MARKS).strip()):
        return None
    return _html(tokens)


def line(source: str) -> str:
    """HTML for `source` on one line."""
    guarded = _guarded(source)
    mask = text.masked(guarded)
    bare = _HEADING_MARK.sub(lambda mark: mark[0] * (mask[mark.start()] != "#"), guarded)
    return _html(_MARKDOWN.parseInline(text.flat(bare.replace(_GUARD, ""))))


def _guarded(source: str) -> str:
    source = _RUN_OF_LINES.sub(_guarded_run, re.sub(r"\r\n?", "\n", source))
    return _NOT_A_BLOCK.sub(_guard, source)


def _guarded_run(run: re.Match[str]) -> str:
    """Guards what its neighbours give away: a diff's -, a comment's *, and false underlines."""

    def guard_underline(found: re.Match[str]) -> str:
        return found[0] if found.start() in (0, title and title.end()) else _guard(found)

    lines = _REMOVED.sub(_guard, run[0]) if _ADDED.search(run[0]) else run[0]
    lines = _STARRED.sub(_guard, lines) if _COMMENT.search(lines) else lines
    title = _TITLE.match(lines)
    return _UNDERLINE.sub(guard_underline, lines)


def _guard(indentation: re.Match[str]) -> str:
    return indentation[0] + _GUARD


def _html(tokens: Sequence[Token]) -> str:
    for token in tokens:
        if token.type in ("heading_open", "heading_close"):
            # Demote headings, so that a step's text cannot pass for a section of the page.
            token.tag = f"h{min(int(token.tag[1]) + 3, 6)}"
        elif alignment := token.attrs.pop("style", None):
            token.attrs["class"] = str(alignment).replace("text-align:", "align-")
        elif token.type == "list_item_open" and token.info:
            token.attrs["value"] = token.info
        elif token.type == "fence":
            if not _LANGUAGE.fullmatch(token.info.strip()):
                token.content = f"{token.info}\n{token.content}"
            token.info = ""
        elif token.children:
            _settle_inline(token.children)
    html = _MARKDOWN.renderer.render(tokens, _MARKDOWN.options, {}).replace(_GUARD, "")
    # Code and tables scroll sideways, which a keyboard can do only to what takes the focus.
    return re.sub("<(pre|table)>", r'<\1 tabindex="0">', html)


def _settle_inline(tokens: list[Token]) -> None:
    """Turns doubtful pairs of marks back into text, and keeps line breaks and indentation."""
    pieces = list(map(_as_context, tokens))
    said, starts = "".join(pieces), [0, *itertools.accumulate(map(len, pieces))]
    opened: list[int] = []
    for at, token in enumerate(tokens):
        if token.nesting > 0:
            opened.append(at)
        elif token.nesting < 0:
            opener = tokens[first := opened.pop()]
            if opener.type != "link_open":
                outer, inner = (starts[first], starts[at + 1]), (starts[first + 1], starts[at])
                if token.markup == "__" or not _is_emphasis(said, outer, inner):
                    _write(opener, token.markup)
                    _write(token, token.markup)
                elif token.tag == "em":
                    # Nothing tells the glob in `apt purge *nvidia*` from stress, so the marks stay.
                    opener.type = token.type = "html_inline"
                    opener.content, token.content = f"<em>{token.markup}", f"{token.markup}</em>"
            elif opener.attrs["href"]:
                opener.attrs["rel"] = "noopener noreferrer nofollow"
            else:
                # `handlers[name]()` has no address for `validateLink` to refuse.
                _write(opener, "[")
                _write(token, "]()")
        elif token.type == "text":
            _write(token, token.content)


def _as_context(token: Token) -> str:
    """The text that stands for a token when the marks near it are judged."""
    if token.type == "code_inline":
        return "code"
    return "" if token.markup in ("**", "~~", "autolink") else token.content or token.markup


def _is_emphasis(said: str, outer: tuple[int, int], inner: tuple[int, int]) -> bool:
    """`outer` and `inner` are where the marked text lies in `said`, with its marks and without."""
    before = said[max(outer[0] - _CONTEXT_CHARS, 0) : outer[0]]
    after = said[outer[1] : outer[1] + _CONTEXT_CHARS]
    if _JOINED_BEFORE.search(before) or _JOINED_AFTER.match(after):
        return False
    ends = said[inner[0] : inner[0] + 2] + said[max(inner[1] - 2, inner[0]) : inner[1]]
    is_glob = _BETWEEN_GLOBS.search(ends) or (ends[0] in "/." and _CODE_AFTER.match(after))
    return not is_glob and bool(_SAYS_SOMETHING.search(said, *inner))


def _write(token: Token, written: str) -> None:
    spaced = _SPACING.sub(r'<span class="verbatim">\g<0></span>', escapeHtml(written))
    token.type, token.content = "html_inline", spaced.replace("\n", "<br>\n")
