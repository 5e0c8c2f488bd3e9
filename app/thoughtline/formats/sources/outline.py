"""Takes a Markdown document apart: its title, its sections, and fields such as its status."""

import contextlib
import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import NamedTuple

from markdown_it import MarkdownIt

from thoughtline.errors import InvalidInput
from thoughtline.formats.parsing import yaml_text

_PARSER = MarkdownIt("commonmark").disable("inline")
_FRONT_MATTER = re.compile(r"\s*---[ \t]*\n(.*?)\n(?:---|\.\.\.)[ \t]*(?:\n|\Z)", re.DOTALL)
_FIELD = re.compile(r"[\s>*_|+-]*+([A-Za-z][A-Za-z ()-]{0,30}+)[*_\s]*+[:|=][*_\s:|]*+(.*)")
_BETWEEN_FIELDS = re.compile(r"<br ?/?>|\s[·•|]\s(?=[*_]*+[A-Za-z ]{1,30}+[*_]*+:)")
_TABLE_RULE = re.compile(r"[\s:|]*+-[\s:|-]*+")
_COLUMN = re.compile(r"\b(?:status|date|owner|author|decider|version|title)s?\b", re.IGNORECASE)
_COMMENT = re.compile(r"(```.*?(?:```|\Z)|`[^`\n]*+`)|<!--.*?(?:-->|\Z)", re.DOTALL)
_LINK = re.compile(r"\[([^\[\]]*+)\]\([^()]*+\)")
_NUMBERING = re.compile(r"^(?:\W|\d)+")


class Section(NamedTuple):
    heading: str
    level: int
    text: str
    """Up to the next heading of any level."""
    lines: list[str]
    """Without code, comments and blank lines, where a status would only be an example."""
    lists: list[list[str]]
    """The start of each item of its outermost lists. Numbers that count on are one list."""

    @property
    def name(self) -> str:
        return _NUMBERING.sub("", self.heading).replace("’", "'").casefold().rstrip(":?. ")


@dataclass(frozen=True, slots=True)
class Outline:
    title: str
    body: str
    front_matter: dict[str, str]
    sections: list[Section]
    """The first is what comes before any heading but the title."""

    def find(self, *patterns: str) -> list[Section]:
        """The first section with text that the earliest pattern names, and its subsections."""
        for pattern in patterns:
            for at, section in enumerate(self.sections):
                if re.fullmatch(pattern, section.name):
                    later = self.sections[at + 1 :]
                    ends = (n for n, each in enumerate(later) if each.level <= section.level)
                    found = [section, *later[: next(ends, None)]]
                    if any(each.text for each in found) or found[1:]:
                        return found
        return []

    def fields(self, pattern: str) -> Iterator[str]:
        """From the front matter, a line or a table at the top, or a section of its own."""
        top = [self.sections[0], *self.find("meta ?data|overview|summary|details|info\\w*")]
        pairs = [*self.front_matter.items(), *(each for s in top for each in _fields(s.lines))]
        pairs += ((s.name, s.lines[0]) for s in self.sections if s.lines)
        pairs += (found.groups() for s in self.sections if (found := _FIELD.match(s.heading)))
        values = (value for name, value in pairs if re.fullmatch(pattern, plain(name).casefold()))
        return filter(None, (value.strip(' |"') for value in values))

    def field(self, pattern: str) -> str:
        return next(self.fields(pattern), "")


def _fields(lines: list[str]) -> Iterator[tuple[str, ...]]:
    """A value stands beside its name, or below it."""
    for line, below, row in zip(lines, [*lines[1:], ""], [*lines[2:], "", ""], strict=False):
        names = line.strip(" |").split("|")
        if _TABLE_RULE.fullmatch(below) and any(map(_COLUMN.search, names[1:])):
            yield from zip(names, row.strip(" |").split("|"), strict=False)
            continue
        for part in [line] if line.startswith("|") else _BETWEEN_FIELDS.split(line):
            if (found := _FIELD.match(part)) and found[2]:
                yield found.groups()
            elif not _FIELD.match(below):
                yield plain(part).strip("-: "), below.lstrip("-:* ")


def plain(markdown: str) -> str:
    return re.sub(r"\*\*|`", "", _LINK.sub(r"\1", " ".join(markdown.split()))).strip(" *_")


def text_of(sections: list[Section]) -> str:
    parts = [section.text for section in sections[:1]]
    parts += (f"{section.heading}:\n{section.text}" for section in sections[1:])
    return without_comments("\n\n".join(filter(None, parts)))


def without_comments(markdown: str) -> str:
    """A template leaves its advice behind in them."""
    return _COMMENT.sub(lambda found: found[1] or "", markdown).strip()


def date(said: str) -> datetime | None:
    """A date such as 01/02/2024 could be either of two, and so counts as none."""
    iso = re.search(r"(?<!\d)(\d{4})[-/.]?(\d\d)[-/.]?(\d\d)(?!\d)", said)
    words = "-".join(iso.groups() if iso else re.findall(r"\d+|(?<!\w)[A-Za-z]{3}", said)[:3])
    for form in ("%Y-%m-%d",) if iso else ("%b-%d-%Y", "%d-%b-%Y"):
        with contextlib.suppress(ValueError):
            return datetime.strptime(words, form).replace(tzinfo=UTC)
    return None


def parse(source: str) -> Outline:
    source = source.replace("\xa0", " ")
    front_matter: dict[str, str] = {}
    if front := _FRONT_MATTER.match(source):
        source = source[front.end() :]
        # A value such as `[Title](file.md)` is no YAML, and is common all the same.
        named = filter(None, map(_FIELD.match, front[1].splitlines()))
        front_matter = {found[1]: found[2].strip("\"'") for found in named}
        with contextlib.suppress(InvalidInput, RecursionError):
            if isinstance(values := yaml_text.parse(front[1], []), dict):
                front_matter = {name: _flat(value) for name, value in values.items()}
    lines, tokens = source.split("\n"), _PARSER.parse(source)
    prose = list(lines)
    starts: list[tuple[str, int, int, int, list[list[str]]]] = [("", 0, 0, 0, [])]
    points: list[str] = []
    for at, token in enumerate(tokens):
        start, end = token.map or (0, 0)
        if token.type in ("fence", "code_block") or token.content.lstrip().startswith("<!--"):
            prose[start:end] = [""] * (end - start)
        elif token.type == "heading_open" and token.level == 0:
            starts.append((plain(tokens[at + 1].content), int(token.tag[1]), start, end, []))
        elif token.type.endswith("_list_open") and token.level == 0:
            lists = starts[-1][4]
            if lists and token.attrGet("start") == len(lists[0]) + 1:
                points = lists[0]
            else:
                lists.append(points := [])
        elif (
            token.type == "inline" and token.level == 3 and tokens[at - 2].type == "list_item_open"
        ):
            points.append(plain(token.content))
    ends = [*(each[2] for each in starts[1:]), len(lines)]
    sections = [
        Section(heading, level, "\n".join(lines[start:end]).strip(), said, lists)
        for (heading, level, _, start, lists), end in zip(starts, ends, strict=True)
        for said in [list(filter(str.strip, prose[start:end]))]
    ]
    title = front_matter.get("title", "")
    first = sections[min(1, len(sections) - 1)]
    if first.level == 1 or (first.level and all(s.level > first.level for s in sections[2:])):
        title = first.heading
        sections[:2] = [first._replace(heading="", level=9, lines=sections[0].lines + first.lines)]
    return Outline(title, source.strip(), front_matter, sections)


def _flat(value: object) -> str:
    return ", ".join(map(str, value)) if isinstance(value, list) else str(value or "")
