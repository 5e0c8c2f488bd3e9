"""Finds a literal value whose name says that it is a credential, in any common syntax.

Only a bounded stretch around each name is judged, so the cost is linear in the text's length.
"""

import functools
import re
from collections.abc import Iterator
from typing import TypeAlias

from thoughtline.credentials import values
from thoughtline.credentials.values import Look, Name

JUDGED_CHARS = 100

Span: TypeAlias = tuple[int, int]

_HINT = re.compile("pass|pw|psk|secret|token|key|auth|credential|pat(?![a-z])")
_NAME_PART = re.compile(rf"[A-Za-z0-9_.-]{{0,{JUDGED_CHARS}}}")
_QUOTE = r"""(?:\\{0,7}["'`])"""
_ASSIGNS = r"(?::=|=>|[?|]{0,2}=(?!=)|<-|:(?![:=/])|\uff1a)"
_TYPE = r"(?::\ ?[\w&'.<>\[\]|?\ ]{1,30}|\ string|\[[0-9]*\])"
# What can stand between a name and its value. Each group is a syntax.
_LINK = re.compile(
    rf"""
    {_QUOTE}?[\s,]{{1,40}}{_QUOTE}?(?:parameter)?value{_QUOTE}?\ ?(?P<paired>[:=])\ {{0,4}}
    | (?:{_QUOTE}|</\w{{3,4}})?(?:\ \w{{1,20}}="[^"<]{{0,200}}")?
      (?P<element>>)\s{{0,40}}(?:<!\[CDATA\[|<value>|<string>)?
      (?=[^<\n]{{1,500}}+\s{{0,40}}</)
    | (?P<typed>{_TYPE})\ ?=\ {{0,4}}(?=[a-z]{{0,2}}{_QUOTE})
    | (?P<block>:)(?:(?:\ [|>][-+]?)?\r?\n\ {{1,40}}+(?!\S{{1,200}}+(?<=:))|\ !!str\ )
    | (?:{_QUOTE}[\])]?|\]|\*\*)?[\ \t]{{0,40}}
      (?: (?P<assigned>{_ASSIGNS})(?:\*\*(?=\ ))? | (?P<compared>[=!]==?|\|\||\?\?|or(?=\ )) )
      [\ \t]{{0,40}}
    | {_QUOTE}(?P<argument>,)\ ?(?:default=)?(?={_QUOTE})
    | (?P<called>\()(?={_QUOTE})
    | (?P<spoken>{_QUOTE}?(?:\ for(?:\ [\w.@-]{{1,40}}){{1,3}}(?::|\ is)
      | (?:\ (?:is|was|to|now|set|changed|\|)){{0,3}}))[\ \t]{{1,40}}
    """,
    re.VERBOSE | re.IGNORECASE,
)
_WRAPPER = r"(?P<wrapper>(?:new )?(?:[A-Z]\w{1,30}(?:(?:::|\.)(?:from|of|new))?|\[\]byte)\(|\[)"
_OPENING = re.compile(rf"{_WRAPPER}??(?:[bruBLN@]{{0,2}}(?P<quote>{_QUOTE}|[“\u2018]))")
_CLOSING = {"“": "”", "\u2018": "\u2019"}
_SCHEME = re.compile(
    r"(?:bearer|token|basic|api-?key|bot|ssws) ++(?![a-z_]{1,20}=.?\w)", re.IGNORECASE
)
_TAG = re.compile(rf"(?:<(?:\w+:)?|(?:name|key)(?:>|={_QUOTE}))$")
_CODE = re.compile(r"[&*!@$]?([A-Za-z_][\w.:?>-]*+)!?[()\[{<]|[(\[]|[A-Za-z_.]+[+*/|,=][a-z_.]+$")
_ANOTHER_SETTING = re.compile(r"(?:[a-z_.-]{1,40}|[A-Z_]{1,40}|(?:[A-Z][a-z]++){1,4})[=:][^=\s]")
_CALL = re.compile(r"[\w.]++[(\[](?:[\w.=()\[\]]*[()\[\],;])?")
_GOES_ON_AS_CODE = re.compile(r"[,)]| (?:[!=]=|\+|if) ")
_ENDS_A_LINE = re.compile(r"""[ \t]*+(?:$|[\r\n#"'`]|\\[nr]|--?[a-z])""")
_STARTS_A_LINE = re.compile(r"""(?:^|[\n"'`]|\\n)[ \t>*-]*$""")


def find(text: str) -> Iterator[tuple[int, int, str]]:
    """Gives the start, end and kind of each."""
    # Unlike `lower`, this keeps every character in its place.
    lowered = text.encode("ascii", "replace").lower().decode()
    position = 0
    while hint := _HINT.search(lowered, position):
        before = text[max(position, hint.start() - JUDGED_CHARS) : hint.start()]
        start = hint.start() - _length_of_name(before[::-1], 0)
        start += text[start - 1 : start + 1] in (r"\n", r"\r", r"\t")
        position = hint.start() + max(1, _length_of_name(text, hint.start()))
        written = text[start:position]
        if (
            not written.endswith(".")
            and (link := _LINK.match(text, position))
            and (name := _name(text, start, written))
            and (span := _value(text, start, link, name))
        ):
            yield *span, name.kind
            position = span[1]


def under(written: str, text: str) -> Iterator[tuple[int, int, str]]:
    """Like `find`, for a text that is the whole value of the name, as in a JSON object."""
    if not (name := values.of_name(written[-JUDGED_CHARS:])):
        return
    start, end = len(text) - len(text.lstrip()), len(text.rstrip())
    if end - start > 2 and text[start] == text[end - 1] == '"':
        start, end = start + 1, end - 1
    if span := _literal(text, start, end, name, name.needs) or _bare(text, start, name, Look.MIXED):
        yield *span, name.kind


def _name(text: str, start: int, written: str) -> Name | None:
    """A label can be two words, as `API key` is."""
    if written.lower() in ("key", "token") and text.endswith(" ", 0, start):
        before = text[max(0, start - 20) : start].rsplit(None, 1)[-1:]
        if (both := values.of_name(" ".join([*before, written]))) and both.needs is Look.NAME:
            return both
    return values.of_name(written)


def _length_of_name(text: str, start: int) -> int:
    part = _NAME_PART.match(text, start)
    return len(part[0]) if part else 0


def _value(text: str, name_start: int, link: re.Match[str], name: Name) -> Span | None:
    before = text[max(0, name_start - 40) : name_start]
    written = text[name_start : link.start()]
    if not _is_a_name(before, written, link):
        return None
    is_setting = _is_setting(before, written, link)
    if is_setting and name.needs is Look.PHRASE:
        name = name._replace(needs=Look.NAME)
    if opening := _OPENING.match(text, link.end()):
        needs = _needed_in_quotes(before, written, link, name)
        if opening["quote"] == "`":
            # In Markdown this is as likely to be a name in code.
            needs = max(needs, Look.MIXED if link.lastgroup == "compared" else Look.WORD)
        if opening["wrapper"]:
            needs = max(needs, _needed_in_a_call(opening["wrapper"]))
        return _quoted(text, opening, name, needs)
    if link.lastgroup == "element":
        content = text[link.end() : text.index("<", link.end())].rstrip().removesuffix("]]>")
        return _literal(text, link.end(), link.end() + len(content), name, Look.WORD)
    if link.lastgroup == "compared":
        return None
    if link.lastgroup == "spoken" and not is_setting:
        is_another = _ANOTHER_SETTING.match(text, link.end())
        return (
            None if is_another else _bare(text, link.end(), name, _needed_in_prose(written, name))
        )
    return _assigned(text, before, written, link, name)


def _is_a_name(before: str, written: str, link: re.Match[str]) -> bool:
    """It may instead be a verb, a URL's user or host, an `if`'s condition, or in our own marker."""
    match link.lastgroup:
        case "spoken" if written.lower() == "pass":
            return False
        case "element":
            return bool(_TAG.search(before))
        case "block":
            return bool(_STARTS_A_LINE.search(before))
    is_in_a_url = link[0] == ":" and re.search(r"/\\?/[^\s/]*$", before)
    return not (is_in_a_url or re.search(r"\[masked [\w ]*$", before))


def _assigned(text: str, before: str, written: str, link: re.Match[str], name: Name) -> Span | None:
    """Without quotes, only the syntax around a word tells a literal from a variable."""
    is_setting = _is_setting(before, written, link)
    if before.endswith("${") and text.startswith((":-", ":="), link.start()):
        return _bare(text, link.start() + 2, name, Look.WORD, ends="}")
    if is_setting and link[0] == "=":
        return _bare(text, link.end(), name, Look.NAME, ends="&#)" * before.endswith(("?", "&")))
    if link[0] == ":":
        return _bare(text, link.end(), name, Look.MIXED)
    if link[0] == "=":
        return _bare(text, link.end(), name, Look.WORD)
    # Indented, `a = b` is code. In a sentence, `a: b` goes on with a word.
    is_code = "=" in link[0] and (before.endswith((" ", "\t")) or written.startswith("self."))
    is_a_line = _STARTS_A_LINE.search(before) and not is_code
    may_be_a_word = is_a_line or is_setting or link.lastgroup == "paired"
    return _bare(text, link.end(), name, Look.MIXED, alone=Look.WORD if may_be_a_word else None)


def _is_setting(before: str, written: str, link: re.Match[str]) -> bool:
    """Whether it is in a shell, a URL or a connection string, where no bare word is a variable."""
    if link.lastgroup == "spoken":
        return written.startswith("--") or (written.isupper() and before.endswith("ENV "))
    is_marked = written.isupper() or written.startswith("-") or before.endswith(("?", "&", ";"))
    return link[0] == "=" and is_marked


def _needed_in_quotes(before: str, written: str, link: re.Match[str], name: Name) -> Look:
    match link.lastgroup:
        case "called":
            return Look.NAME if name.words & {"set", "with"} else _needed_in_a_call(written)
        case "argument":
            # `("username", "password", "email")` is a list of names.
            is_first = re.search(rf"\( ?{_QUOTE}$", before)
            return (Look.MIXED if written.islower() else Look.WORD) if is_first else Look.RANDOM
        case "spoken" if not (written.isupper() or written.startswith("-")):
            return _needed_in_prose(written, name)
    return Look.NAME


def _needed_in_a_call(function: str) -> Look:
    """A function that fetches a credential takes its name."""
    return Look.RANDOM if re.search("(?i)get|env|read|load|fetch|find", function) else Look.MIXED


def _needed_in_prose(written: str, name: Name) -> Look:
    return Look.MIXED if name.kind == "password" or "_" in written else Look.RANDOM


def _quoted(text: str, opening: re.Match[str], name: Name, needs: Look) -> Span | None:
    start, quote = opening.end(), opening["quote"]
    if text.startswith(quote * 2, start):
        start += 2 * len(quote)
    closing = re.escape(_CLOSING.get(quote, quote))
    body = re.compile(rf"(?:(?!{closing})(?:[^\\\n“\u2018]|\\.))*+(?={closing}(?![A-Za-z0-9]))")
    if whole := body.match(text, start):
        # In `"password: " + typed + "!"` the quote ends a string, and starts none.
        is_between_strings = re.match(r"[\s,]|\)[\s,;.)]|\+\w+\+$", whole[0])
        if is_between_strings and not values.is_generated(whole[0]):
            return None
        return _literal(text, start, whole.end(), name, needs)
    return _bare(text, start, name, Look.RANDOM)


def _literal(text: str, start: int, end: int, name: Name, needs: Look) -> Span | None:
    if scheme := _SCHEME.match(text, start, end):
        start, needs, name = scheme.end(), Look.PHRASE, name._replace(needs=Look.PHRASE)
    value = text[start : min(end, start + JUDGED_CHARS)]
    is_a_text = "\n" in value or "-----" in value or (end - start > JUDGED_CHARS and " " in value)
    is_masked = not is_a_text and values.look(value, name) >= max(needs, name.needs)
    return (start, end) if is_masked else None


def _bare(
    text: str, start: int, name: Name, needs: Look, alone: Look | None = None, ends: str = ""
) -> Span | None:
    """`alone` takes the place of `needs` for a value that ends its line. Any of `ends` ends it."""
    scheme = _SCHEME.match(text, start)
    first = scheme.end() if scheme else start
    pattern = _bare_pattern(ends)
    if not (head := pattern.match(text, first, first + JUDGED_CHARS)):
        return None
    value = _trimmed(head[0])
    if _is_an_expression(head[0], name) or values.is_placeholder(head[0]):
        return None
    if alone and _ENDS_A_LINE.match(text, first + len(value)):
        needs = alone
    elif needs < Look.MIXED and _GOES_ON_AS_CODE.match(text, first + len(value)):
        needs = Look.MIXED
    if not _literal(text, start, first + len(value), name, needs):
        return None
    return first, first + len(_trimmed((pattern.match(text, first) or head)[0]))


@functools.cache
def _bare_pattern(ends: str) -> re.Pattern[str]:
    """A value also ends at a blank, a quote, markup, or the next setting or command."""
    setting = r"(?:[A-Z]?[a-z]{2,20}+|[A-Z]{2,20}+(?![a-z])|[_.-]){1,8}+[0-9]{0,2}[=:]|[a-z]="
    other_text = rf"[&;|]?(?:\s|$|{setting}|[a-z]{{2,20}}[\s);])|(?<=;)[A-Z]\w{{1,20}} \w{{1,20}}="
    return re.compile(
        rf"""(?:[^\s"'`\\&;,|<{ends}\u2013-\u2025\u2e80-\uffef]++|\\(?!\\{{0,7}}[nrt"'])\S"""
        rf"""|(?![{ends} ])[&;,|](?!{other_text})|<(?!/|br))++"""
    )


def _is_an_expression(value: str, name: Name) -> bool:
    """A generated password can hold a bracket too, but seldom a whole call."""
    code = not values.is_generated(value) and _CODE.match(value)
    return bool(code and (_CALL.fullmatch(value) or values.look(code[1] or "", name) < Look.MIXED))


def _trimmed(value: str) -> str:
    """Without the punctuation of the sentence or the code around it."""
    return value.rstrip(".,;:)]}>").removesuffix("**")
