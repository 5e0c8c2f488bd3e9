"""Decision records and postmortems in Markdown."""

import contextlib
import functools
import itertools
import os
import re
import urllib.parse
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

from thoughtline.core import analysis, projects, text
from thoughtline.errors import InvalidInput
from thoughtline.formats.parsing import decoding
from thoughtline.formats.parsing.decoding import PassedOver
from thoughtline.formats.sources import entries, git, outline, statuses
from thoughtline.formats.sources.outline import Outline, Section
from thoughtline.formats.writers import markdown
from thoughtline.models import JsonObject, Kind, SessionSource, SourceKind, SourceStatus

SUFFIXES = ".md", ".markdown", ".mdx"
MAX_BYTES = 1_000_000
BARE_DECISION_CHARS = 200

# Patterns for headings, the most telling first.
_CONTEXT = r"context\b.*", r"(?:the )?problem\b.*", "why|motivation|background|issue"
_DECISION = (r"(?:the |our )?decisions?(?: outcome| made| taken| (?:and|&) .*|:.*)?",)
_PLAN = (
    r"(?:chosen|proposed) \w+|outcome|solution|resolution|proposal|what's proposed",
    "what",
    "how",
)
_CAUSE = r"(?:.* )?root causes?\b.*", r"causes?|what caused .*|contributing .*", "trigger"
_SUMMARY = r"(?:\w+ )?summary|overview", "what happened", "impact"
_REVIEW = (r"action items|lessons .*|what went .*|follow.?ups?\b.*|next steps|resolution\b.*",)
_OPTIONS = r"(?:considered |possible )?options(?: considered)?"
# A heading that numbers or names one alternative has only what is said of that one under it.
_ALTERNATIVES = (
    r"(?!.*alternative #?\w\b|.*(?::| [-–—]) )"
    r"(?:(?:\w+ )?alternatives?\b|(?:rejected|discarded|other) (?:options|ideas)).*"
)
_SEVERAL = re.compile("alternatives|options|ideas|approaches|solutions|designs|proposals")
_MERITS = (
    r"\b(?:pro|con|(?:dis)?advantage|drawback|downside|upside|benefit|strength|weakness(?:es)?"
    r"|limitation|shortcoming|trade.?off|risk|problem|concern|consequence)s?\b"
)
# A heading or a label for what is said about options.
_APPRAISAL = re.compile(
    rf"\W*(?:(?:the|their|its|main|key|known) )*(?:{_MERITS}|good|bad|neutral|reasons?|rationale"
    r"|rejected|comparison|evaluation|summary|conclusion|notes?)"
    r"(?: ?[:,/&(]| (?:and|of|for|with|because)\b|\W*$)",
    re.IGNORECASE,
)
_LINKS = "links|more info.*"
_AFTERMATH = re.compile("consequences|confirmation|validation|pros and cons")

_DECISIONS_PLACE = re.compile(r"(?<![a-z])adrs?(?![a-z])|decision", re.IGNORECASE)
_INCIDENTS_PLACE = re.compile("post.?mortem|incident|outage", re.IGNORECASE)
_PLACEHOLDER = re.compile(
    r".*\{\{.*|[^{]*\{[^}]* [^}]*\}|\[[^]]*\]|<[^>]*>|NUMBER\. TITLE|.*YYYY.*"
)
_TITLE_NUMBER = re.compile(r"^(?:ADR[ -]?\d+\s*[.:–—-]?|\d{1,4}[.:])\s+", re.IGNORECASE)
# Only so much may come before it. In other prose, it is something else that was superseded.
_SUPERSEDED = re.compile(
    r"\W*+(?:status\W++)?(?:(?:accepted|approved|deprecated|note|warning|update)(?: on| in)?)?"
    r"[\W\d]*+(?:this (?:adr|decision|record|document) (?:is|was|has been) )?"
    r"(?:(?:but|and|now|later|since|then|part\w+) )*super[sc]eded[ -]by\W*?([\[\w].*)",
    re.IGNORECASE,
)
_SUPERSEDES = re.compile(r"\W*super[sc]edes\W*?([\[\w].*)", re.IGNORECASE)
_NAMES_ONE = re.compile(r"\d|\.md\b")
_NEGATION = re.compile(
    r"\b(?:not?|never|against|reject\w*|drop\w*|stop\w*)\b|n['’]t\b", re.IGNORECASE
)


@dataclass(frozen=True)
class _Record:
    path: Path
    kind: SourceKind
    document: Outline

    @functools.cached_property
    def said_status(self) -> str:
        decision = self.document.find(*_DECISION, *_PLAN)
        is_a_proposal = decision and "propos" in decision[0].name
        said = statuses.said(self.document, self.path.parent.name)
        return said or ("proposed" if is_a_proposal else "")

    @functools.cached_property
    def status(self) -> SourceStatus:
        status = statuses.meaning(self.said_status)
        # A postmortem's status is that of the write-up, or of the work that follows from it.
        return "" if self.kind == "postmortem" and status == "proposed" else status

    def links(self, relation: re.Pattern[str]) -> list[str]:
        document = self.document
        near = [document.sections[0], *document.find(statuses.FIELD), *document.find(_LINKS)]
        lines = [f"{name}: {value}" for name, value in document.front_matter.items()]
        lines += [document.field(statuses.FIELD), *(line for each in near for line in each.lines)]
        found = filter(None, map(relation.match, lines))
        return [each[1] for each in found if _NAMES_ONE.search(each[1])]

    def is_named_in(self, link: str) -> bool:
        if files := re.findall(r"([^/\s()<>\[\]]++)(?<=\.md)", urllib.parse.unquote(link)):
            return self.path.name in files
        number = re.search(r"\d+", self.path.name)
        named = re.findall(r"(?:^|ADR\W?|, | and )(\d{1,8})\b", outline.plain(link), re.IGNORECASE)
        return bool(number) and int(number[0] if number else 0) in map(int, named)


@dataclass
class Shelf:
    """The records of one repository, or of one folder outside any."""

    root: Path
    project: str
    repository: git.Repository | None
    _folders: dict[Path, list[_Record]] = field(default_factory=dict)

    def read(self, path: Path, source: str) -> JsonObject | None:
        """None for other Markdown."""
        if record := self._record(path, source):
            return self._entry(record)
        if _is_index(path) and self._beside(path):
            raise PassedOver("it is an index.")
        return None

    def _record(self, path: Path, source: str) -> _Record | None:
        if path.name.upper() in ("CLAUDE.MD", "AGENTS.MD", "GEMINI.MD"):
            raise PassedOver("agents read this file already.")
        is_exported = markdown.SIGNATURE in source[:2_000]
        if is_exported and re.search(r"^\W+Status: ", source, re.MULTILINE):
            raise PassedOver("it was exported from Thoughtline.")
        if is_exported or _is_index(path) or len(source) > MAX_BYTES:
            return None
        document = outline.parse(source)
        kind = _kind(document, str(path.relative_to(self.root.parent)))
        # A numbered record may well be about templates.
        is_blank = "template" in path.name.casefold() and not re.search("[1-9]", path.name)
        if kind and (is_blank or _PLACEHOLDER.fullmatch(document.title)):
            raise PassedOver("it is a template.")
        return kind and _Record(path, kind, document)

    def _beside(self, path: Path) -> list[_Record]:
        """A record may be superseded by one that is not being imported."""
        if path.parent not in self._folders:
            found = self._folders[path.parent] = []
            for file in sorted(f for f in path.parent.iterdir() if f.suffix.lower() in SUFFIXES):
                with contextlib.suppress(OSError, InvalidInput):
                    source = decoding.decode(file.read_bytes(), []) if file.is_file() else ""
                    found += filter(None, [self._record(file, source)])
        return self._folders[path.parent]

    def _successor(self, record: _Record) -> Path | None:
        others = [other for other in self._beside(record.path) if other.path != record.path]
        for link in record.links(_SUPERSEDED):
            for target in re.findall(r"\]\(([^()#]++)", link):
                path = Path(os.path.normpath(record.path.parent / urllib.parse.unquote(target)))
                if path.is_relative_to(self.root) and os.path.isfile(path):  # noqa: PTH113
                    return path
            if len(named := [other.path for other in others if other.is_named_in(link)]) == 1:
                return named[0]
        decided = (other for other in others if other.status not in ("proposed", "rejected"))
        newer = (o.path for o in decided if any(map(record.is_named_in, o.links(_SUPERSEDES))))
        return next(newer, None)

    @functools.cached_property
    def _origins(self) -> dict[str, tuple[str, datetime, list[str]]]:
        """Who added each file and when, and the paths that it has had."""
        found: dict[str, tuple[str, datetime, list[str]]] = {}
        options = "--reverse", "--name-status", "-M", "--diff-filter=AR", "HEAD", "--"
        patterns = (f"*{suffix}" for suffix in SUFFIXES)
        for author, seconds, *changes in self._log(*options, *patterns):
            for change in (names := iter(changes)):
                path = next(names)
                if change == "A":
                    found[path] = author, git.time(seconds), []
                else:
                    by, at, former = found.pop(path, (author, git.time(seconds), []))
                    found[next(names)] = by, at, [*former, path]
        return found

    def _entry(self, record: _Record) -> JsonObject:
        document, ref = record.document, self._ref(record.path)
        written = datetime.fromtimestamp(record.path.stat().st_mtime, UTC)
        by, added, former = self._origins.get(ref, ("", written, []))
        by = outline.plain(document.field(r"deciders?|decision.makers?|authors?(?:\(s\))?")) or by
        at = outline.date(document.field("date")) or outline.date(record.path.name) or added
        successor = self._successor(record)
        status = "superseded" if successor or record.links(_SUPERSEDED) else record.status
        repository, mark = self.repository, None
        if status not in ("", "proposed"):
            reason = record.said_status if status == record.status else "Superseded."
            replaced_by = self._id(self._ref(successor)) if successor else None
            signed = self._who_wrote(statuses.WORDS[status], record.path)
            if successor and not signed:
                signed = self._who_wrote("super[sc]edes", successor)
            mark = entries.outdated(reason, *(signed or (by, at)), replaced_by)
        source = SessionSource(
            kind=record.kind,
            collection=f"records:{self.project}",
            ref=ref,
            url=repository.url(f"blob/HEAD/{urllib.parse.quote(ref)}") if repository else "",
            status=status,
            as_of=(repository and repository.as_of) or entries.time(datetime.now(UTC)),
        )
        title = _TITLE_NUMBER.sub("", document.title) or record.path.stem
        gone = [self._id(path) for path in former[-100:] if not (self.root / path).exists()]
        project = projects.label(self.project) if repository else None
        steps = _steps(record, title)
        return entries.entry(
            self._id(ref), source, title, by, at, steps, project=project, mark=mark, former_ids=gone
        )

    def _who_wrote(self, pattern: str, path: Path) -> tuple[str, datetime] | None:
        """The last commit that changed a line with `pattern` in the file."""
        options = "-1", "--follow", "-i", f"-G{pattern}", "--", f":(literal){self._ref(path)}"
        return next(((by, git.time(at)) for by, at in self._log(*options)), None)

    def _log(self, *options: str) -> Iterable[list[str]]:
        clone = self.repository
        return clone.log("%aN %at", *options) if clone and clone.as_of else ()

    def _ref(self, path: Path) -> str:
        return text.storable(path.relative_to(self.root).as_posix())

    def _id(self, ref: str) -> str:
        return entries.session_id("records", projects.normalized(self.project), ref)


def _is_index(path: Path) -> bool:
    """A record may have a numbered folder to itself."""
    is_named_so = path.stem.casefold() in ("readme", "index", "_index", "toc")
    return is_named_so and not re.search(r"\d{3}.*[A-Za-z]", path.parent.name)


def _kind(document: Outline, place: str) -> SourceKind | None:
    """The headings suffice where they are the usual ones. Others count only in a likely place."""
    has, status = document.find, document.field(statuses.FIELD)
    if has(*_DECISION) and (has(*_CONTEXT) or status):
        return "decision record"
    if has("timeline.*") and (has(*_CAUSE) or (has(*_REVIEW) and has("what went .*|impact"))):
        return "postmortem"
    is_a_report = has(*_CAUSE) or (has("timeline.*") and has(*_SUMMARY, *_REVIEW))
    if is_a_report and _INCIDENTS_PLACE.search(place + document.title):
        return "postmortem"
    is_a_record = has(*_DECISION) or (has(*_PLAN) and (status or has(*_CONTEXT)))
    return "decision record" if is_a_record and _DECISIONS_PLACE.search(place) else None


def _steps(record: _Record, title: str) -> list[JsonObject]:
    document = record.document
    if record.status == "proposed":
        said = f"Not decided. Its status is {text.quoted(record.said_status)}."
        return [entries.step("text", Kind.NOTE, f"{said}\n\n{document.body}")]
    if record.kind == "postmortem":
        summary = outline.text_of(document.find(*_SUMMARY))
        if cause := outline.text_of(document.find(*_CAUSE)):
            return entries.finding(summary or title, cause, whole=document.body)
        # With no cause under a heading of its own, an excerpt of the account is all there is.
        account = f"{summary}\n\n{outline.text_of(document.find(r'resolution.*'))}".strip()
        last = entries.step(
            "account", Kind.THOUGHT, entries.unwrapped(account) or title, details={"next": False}
        )
        return [entries.step("text", Kind.NOTE, document.body), last]
    first, *parts = document.find(*_DECISION, *_PLAN)
    parts += document.find("how") if first.name == "what" else []
    answer = outline.text_of([first, *(s for s in parts if not _AFTERMATH.search(s.name))]) or title
    ruled_out = [] if record.status == "rejected" else list(_ruled_out(document, answer))
    if len(answer) < BARE_DECISION_CHARS and re.search(r"\boption #?\w\b", answer, re.IGNORECASE):
        answer += f"\n\n{outline.text_of(document.find(_OPTIONS))}"
    problem = outline.text_of(document.find(*_CONTEXT)) or title
    return entries.finding(problem, answer.strip(), whole=document.body, ruled_out=ruled_out)


def _ruled_out(document: Outline, answer: str) -> Iterator[str]:
    """A list of options has the chosen one too, so it counts only if that one can be told."""
    choice = re.split(r"\bbecause\b", next(text.sentences(outline.plain(answer)), ""))[0]
    said, number = set(analysis.terms(choice)), re.search(r"(?i)\boption #?(\w)\b", choice)
    for pattern in (_OPTIONS, _ALTERNATIVES):
        if not (sections := document.find(pattern)):
            continue
        options = _options(*sections)
        shares = []
        for place, option in enumerate(options, 1):
            terms = set(analysis.terms(option))
            label = re.match(r"(?i)(?:option #?)?(\w)\b(?<!^[a-z])", option)
            is_numbered = number and number[1].lower() == (
                label[1].lower() if label else str(place)
            )
            is_chosen = is_numbered or re.search(r"(?i)\((?:chosen|selected|accepted)", option)
            overlap = len(terms & said) / (min(len(terms), len(said)) or 1)
            shares.append(2 if is_chosen else overlap)
        best = max(shares, default=0)
        least = max(min(best, 1.5), 0.51)
        others = [each for each, share in zip(options, shares, strict=True) if share < least]
        is_declared = best > 1 or choice.casefold().startswith("chosen")
        if pattern == _ALTERNATIVES or (is_declared and best > 0.5):
            yield from others
        elif best > 0.5 and not _NEGATION.search(choice):
            # Free prose may go on to choose another as well.
            named = set(analysis.terms(answer))
            yield from (each for each in others if not named.issuperset(analysis.terms(each)))


def _options(first: Section, *parts: Section) -> list[str]:
    """Subheadings may also be questions, or an appraisal such as "Drawbacks"."""
    headings = [
        s.heading for s in parts if s.level == parts[0].level and not _APPRAISAL.match(s.name)
    ]
    labelled = [
        each for each in headings if re.match(r"(?i)(?:(?:option|alternative) \w|\d)", each)
    ]
    named = [each for each in headings if not re.match(r"(?i)(?:how|wh\w+)\b", each)]
    return labelled or named or _listed_options(first)


def _listed_options(section: Section) -> list[str]:
    """Any list but the first may be of drawbacks, and so may one that follows prose."""
    lead = re.split(r"(?m)^ *(?:[-*+]|\d+[.)]) ", section.text, maxsplit=1)[0]
    if lead and not (re.fullmatch(_OPTIONS, section.name) and len(section.lists) == 1):
        return []
    if not _SEVERAL.search(section.name) or re.search(_MERITS, f"{section.name} {lead.lower()}"):
        return []
    points = section.lists[0] if section.lists else []
    return list(itertools.takewhile(lambda point: not _APPRAISAL.match(point), points))
