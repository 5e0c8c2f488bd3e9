"""An author's redaction of one step: of a text in it, or of all that it says."""

import asyncio
import functools

import sqlalchemy as sa

from thoughtline.core import text
from thoughtline.core.accounts import audit
from thoughtline.core.log import sessions, steps
from thoughtline.core.upkeep import inventory, occurrences, redaction, rewriting
from thoughtline.core.upkeep.occurrences import Place
from thoughtline.core.upkeep.spellings import Spellings
from thoughtline.core.writing import lateral
from thoughtline.credentials import REDACTED
from thoughtline.db import Database, Tx, one_of, tables, writes
from thoughtline.errors import Forbidden, InvalidInput, NotFound
from thoughtline.models import Caller, JsonObject, Role, Step, without_empty

_STEPS = tables.steps.c


def may_redact(caller: Caller, step: Step) -> bool:
    is_own = caller.role is Role.WRITER and step.author == caller.member
    return is_own or caller.role is Role.ADMIN


async def redact(
    db: Database, caller: Caller, step: Step, wanted: str | None, *, dry_run: bool = False
) -> redaction.Report:
    """Without `wanted`, only the step's place in the log stays, with its author and its links."""
    if not may_redact(caller, step):
        raise Forbidden(f"only its author, {text.quoted(step.author)}, or an admin can redact it.")
    if step.entry_id != step.id:
        raise InvalidInput(f"that action is part of an outcome. Redact it in step {step.entry_id}.")
    redactor = None if wanted is None else redaction.Redactor(wanted)
    replace = redactor.spellings.redact if redactor else lambda said: said and REDACTED
    row = steps.to_row(caller.workspace_id, step)
    found = tuple(await asyncio.to_thread(_edited, row, replace))
    if redactor and not found:
        raise NotFound(
            "the step does not hold that text, so nothing was changed. "
            "Read the step, and copy the text from it."
        )
    name = redactor.spellings.redact(step.label) if redactor else step.label
    report = redaction.Report([Place("step", name, found, step.session_id, step.id)])
    if dry_run:
        return report
    async with db.heavy_call(caller.workspace_id):
        report.warnings.extend(await _rewrite(db, caller, step, replace, redactor))
        if redactor:
            report.warnings.extend(await _what_is_left(db, caller, step, redactor))
        report.warnings.extend(await db.erase_traces())
    return report


def _edited(row: JsonObject, replace: inventory.Replace) -> JsonObject:
    """Branch names stay, because other steps go by them."""
    names = without_empty({"branch": row["details"].get("branch")})
    changes = inventory.rewritten(tables.steps, row | {"branch": ""}, replace)
    if "details" in changes:
        changes["details"] |= names
    return {name: value for name, value in changes.items() if value != row[name]}


@writes
def _rewrite(
    tx: Tx,
    caller: Caller,
    step: Step,
    replace: inventory.Replace,
    redactor: redaction.Redactor | None,
) -> list[str]:
    """Returns warnings for the caller."""
    session = sessions.locked(tx, caller, step.session_id)
    # A provocation quotes the start of the assumption that it is aimed at.
    start = text.line(step.content, lateral.PROBLEM_CHARS) or REDACTED
    quote = redactor.spellings if redactor else Spellings(start)

    def edit(_: sa.Table, row: JsonObject) -> JsonObject:
        return _edited(row, replace if row["id"] == step.id else quote.redact_in_copy)

    warnings = []
    if exports := _delete_exports(tx, caller, step):
        warnings.append(f"Exports that held the step were deleted: {text.listed(exports)}.")
    step_ids = [step.id, *steps.aimed_at(tx, caller, step)]
    which = (_STEPS.session_id == session.id) & one_of(_STEPS.id, step_ids)
    rewriting.rewrite(tx, caller.workspace_id, session.id, [(tables.steps, which)], edit)
    audit.record_on(tx, caller, "step.redact", session, step.id)

    promoted = sa.select(tables.knowledge.c.key).distinct()
    if keys := tx.values(promoted.filter_by(workspace_id=caller.workspace_id, step_id=step.id)):
        warnings.append(f"Knowledge from this step stays until it is purged: {text.listed(keys)}.")
    return warnings


def _delete_exports(tx: Tx, caller: Caller, step: Step) -> list[str]:
    """Those made while the step was in its session, or in one that it has been moved out of."""
    export, suffix = tables.exports.c, f" ({step.id})"
    while_there = [
        (export.session_id == subject.removesuffix(suffix)) & (export.created_at <= move.created_at)
        for subject, move in audit.by_subject(tx, caller, ["step.move_out"]).items()
        if subject.endswith(suffix)
    ]
    held_it = tables.exports.delete().where(
        export.workspace_id == caller.workspace_id,
        export.created_at >= step.created_at,
        sa.or_(export.session_id == step.session_id, *while_there),
    )
    return tx.values(held_it.returning(export.name))


async def _what_is_left(
    db: Database, caller: Caller, step: Step, redactor: redaction.Redactor
) -> list[str]:
    """Warns of the other places in the step's session that hold the text."""
    find = functools.partial(occurrences.hits, db, caller.workspace_id, redactor.edit)
    hits = await find([tables.steps, tables.handoffs, tables.exports], session_id=step.session_id)
    left = [text.listed(redactor.spellings.redact(hit.name) for hit in hits)] if hits else []
    for hit in await find([tables.sessions], id=step.session_id):
        left += (f"the session's {name}" for name in hit.found)
    warning = f"The text is still in {' and '.join(left)}. An admin can redact it everywhere."
    return [warning] if left else []
