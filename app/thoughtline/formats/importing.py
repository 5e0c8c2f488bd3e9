"""Imports a file: detects its format, stores what is new, and reports the result."""

import asyncio
from dataclasses import dataclass, field

from thoughtline.core import projects, text
from thoughtline.core.accounts import policies
from thoughtline.core.accounts.screening import Screen
from thoughtline.core.knowledge import knowledge
from thoughtline.core.transfer import (
    import_plans,
    import_redactions,
    imports,
    previously_deleted,
    redacted_entries,
)
from thoughtline.core.transfer.import_diff import Addition, Incoming
from thoughtline.core.upkeep import pruning
from thoughtline.core.writing import legacy
from thoughtline.db import Database
from thoughtline.errors import InvalidInput
from thoughtline.formats import splitting
from thoughtline.formats.knowledge_file import Fact
from thoughtline.formats.readers import detection
from thoughtline.formats.readers.building import ReadContext
from thoughtline.formats.writers import archive
from thoughtline.models import Caller, Role, Session, Step, is_imported

MAX_REPAIRS = 20


@dataclass(frozen=True, slots=True)
class Imported:
    session: Session
    is_new: bool
    steps: int
    """The session's thoughts and notes in the file, without merge markers and outcomes."""
    added: int
    """How many of `steps` the workspace did not have."""
    changed: bool
    handoffs: list[str]


@dataclass(slots=True)
class Report:
    format: str
    dry_run: bool
    repairs: list[str]
    warnings: list[str]
    sessions: list[Imported] = field(default_factory=list)
    entries: int = 0
    """The knowledge entries in the file."""
    entries_added: int = 0
    came_back: list[str] = field(default_factory=list)
    """The ids of the sessions, or the keys, that had been deleted on purpose."""
    left_out: list[str] = field(default_factory=list)
    """The file's sessions or keys that would bring back what was deleted or redacted."""
    skipped: dict[str, str] = field(default_factory=dict)
    """Why a session was neither added nor changed, by its id."""
    is_legacy: bool = False
    """Whether the imported session becomes the caller's `legacy` session."""

    @property
    def records(self) -> int:
        return self.entries + sum(imported.steps for imported in self.sessions)

    @property
    def added(self) -> int:
        return self.entries_added + sum(imported.added for imported in self.sessions)

    @property
    def message(self) -> str:
        verb = "Would add" if self.dry_run else "Added"
        changed = [imported for imported in self.sessions if imported.changed]
        if self.entries_added:
            return f"{verb} {text.counted(self.added, 'knowledge entry', 'knowledge entries')}."
        if not changed and self.left_out and not self.entries:
            return "Nothing was added."
        if not changed:
            has_any = self.sessions or self.entries or self.skipped
            return (
                f"Nothing to add: {'the workspace has it already' if has_any else 'it is empty'}."
            )
        where = text.counted(len(changed), "session")
        known = f" The workspace had the other {self.records - self.added:,}."
        return f"{verb} {text.counted(self.added, 'step')} in {where}." + (
            known if self.added < self.records else ""
        )


async def import_file(
    db: Database,
    caller: Caller,
    data: bytes | str,
    *,
    name: str = "",
    session_id: str | None = None,
    dry_run: bool = False,
    split: bool | None = None,
    bring_back: bool = False,
) -> Report:
    """Stores everything or nothing. New sessions and knowledge go to `caller.project`.

    `name` is what the file was called. A `session_id` must be one that the file has, or else
    `legacy`: then the file's session becomes the caller's `legacy` session. Without one, each
    problem of a staged history becomes a session, unless `split` says otherwise.
    """
    caller.require(Role.WRITER)
    context = ReadContext(caller.member, text.storable(name))
    async with db.heavy_call(caller.workspace_id):
        contents = await asyncio.to_thread(detection.read, data, context)
        chosen = _chosen(contents.sessions, session_id)
        asked = bool(split) if session_id else split
        incoming, advice = await splitting.split(
            db, caller, chosen, contents.format, context, asked=asked
        )
        incoming = await import_redactions.carry_over(db, caller, incoming)
        # Masking comes after reading, so that the ids derived from a file never depend on the rule.
        read, screen = (incoming, contents.knowledge, context.all_repairs()), Screen()
        masked = await asyncio.to_thread(_masked, screen, *read)
        incoming, facts, repaired = masked if await screen.settle(db, caller) else read
        options = import_plans.Options(contents.format == archive.SOURCE_FORMAT, bring_back)
        plan = await imports.add(db, caller, incoming, options, dry_run=dry_run)
        repairs = [*advice, *repaired, *plan.remarks]
        report = Report(contents.format, dry_run, repairs, screen.warnings)
        report.sessions = list(map(_imported, plan.additions))
        _note_left_out(report, plan.left_out)
        if new := [each.session for each in report.sessions if each.is_new]:
            _note_deletions(
                report, await previously_deleted.of_sessions(db, caller, new), "session"
            )
            repairs[:0] = await _at_risk_of_pruning(db, caller, new)
        if facts:
            await _add_knowledge(db, caller, facts, report)
    if report.added and not dry_run:
        first_id = report.sessions[0].session.id if report.sessions else None
        await screen.record(db, caller, "an import", first_id)
    if session_id == legacy.ID and len(chosen) == 1 and report.sessions:
        report.is_legacy = any("stage" in step.details for step in chosen[0].transcript.steps)
    if report.is_legacy and not dry_run:
        await legacy.adopt(db, caller, report.sessions[-1].session.id)
    if len(repairs) > MAX_REPAIRS:
        repairs[MAX_REPAIRS:] = [f"And {len(repairs) - MAX_REPAIRS:,} more."]
    return report


def _masked(
    screen: Screen, incoming: list[Incoming], facts: list[Fact], repairs: list[str]
) -> tuple[list[Incoming], list[Fact], list[str]]:
    retitled = list(map(import_redactions.retitled, incoming, screen.masked(incoming)))
    return retitled, screen.masked(facts), screen.masked(repairs)


def _chosen(found: list[Incoming], session_id: str | None) -> list[Incoming]:
    if session_id in (None, legacy.ID):
        return found
    if chosen := [each for each in found if each.transcript.session.id == session_id]:
        return chosen
    named = [each.transcript.session.id for each in found if each.named]
    raise InvalidInput(
        f"session_id is not in the file, which has {text.listed(named) or 'no id'}. "
        "Nothing was imported. Leave it out.",
        fields="session_id",
    )


def _imported(addition: Addition) -> Imported:
    return Imported(
        session=addition.session,
        is_new=addition.stored_version is None,
        steps=_count_numbered(addition.given.transcript.steps),
        added=_count_numbered(addition.steps),
        changed=addition.adds_anything,
        handoffs=addition.handoff_names,
    )


def _count_numbered(steps: list[Step]) -> int:
    return sum(step.kind.has_number for step in steps)


def _note_left_out(report: Report, reasons: dict[str, str]) -> None:
    report.skipped = reasons
    unchecked = [key for key, reason in reasons.items() if reason == previously_deleted.UNCHECKED]
    report.left_out += unchecked
    if unchecked:
        report.repairs.insert(
            0,
            f"Left out {text.counted(len(unchecked), 'deleted session')} that may hold a text "
            "which was redacted here. `thoughtline import --bring-back` imports such sessions as "
            "they are. Then redact the text again.",
        )


def _note_deletions(report: Report, described: dict[str, str], noun: str) -> None:
    """The remark goes first, where a long list of repairs cannot push it out."""
    report.came_back += described
    report.repairs[:0] = previously_deleted.remarks(
        described.values(), noun, dry_run=report.dry_run
    )


async def _at_risk_of_pruning(db: Database, caller: Caller, new: list[Session]) -> list[str]:
    policy = await policies.get(db, caller.workspace_id)
    rule = pruning.of_rule(policy)
    at_risk = (each for each in new if not (each.private_to or is_imported(each.author)))
    old = sum(each.updated_at < rule.before for each in at_risk) if rule else 0
    remark = (
        f"This workspace prunes sessions after {policy.prune}, so it may delete "
        f"{text.counted(old, 'session')} of the file within the hour. An admin can change the rule."
    )
    return [remark] if old else []


async def _add_knowledge(db: Database, caller: Caller, facts: list[Fact], report: Report) -> None:
    in_force = await knowledge.list_effective(db, caller, caller.project)
    stored = {
        entry.key: entry.value
        for entry in in_force
        if projects.are_same(entry.project, caller.project)
    }
    edits = [
        knowledge.Edit(key=fact.key, value=fact.value, keywords=fact.keywords, expected_version=0)
        for fact in facts
    ]
    redacted = await redacted_entries.among(db, caller, caller.project, edits)
    report.left_out = list(redacted)
    report.repairs[:0] = redacted_entries.remarks(redacted.values())
    edits = [edit for edit in edits if edit.key not in redacted]
    if differing := [e.key for e in edits if e.key in stored and stored[e.key] != e.value]:
        report.repairs.append(
            f"Kept the stored values of {text.listed(differing)}. "
            "To replace them, use `thoughtline knowledge import`."
        )
    edits = [edit for edit in edits if edit.key not in stored]
    back = await previously_deleted.of_keys(
        db, caller, caller.project, [edit.key for edit in edits]
    )
    _note_deletions(report, back, "key")
    if edits and not report.dry_run:
        await knowledge.set_many(db, caller, caller.project, edits, is_import=True)
    report.entries, report.entries_added = len(facts), len(edits)
