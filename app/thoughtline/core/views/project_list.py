"""The projects of a workspace. A project exists for as long as something has its label."""

from dataclasses import dataclass

import sqlalchemy as sa

from thoughtline.core import projects
from thoughtline.core.log.visibility import visible
from thoughtline.db import Tx, reads, tables
from thoughtline.models import Caller


@dataclass(slots=True)
class Project:
    name: str
    sessions: int = 0
    entries: int = 0
    is_shared: bool = False
    """False if only the caller's private sessions have the label."""


def in_use(tx: Tx, caller: Caller) -> list[Project]:
    """By name, with all spellings of a project counted together."""
    session, entry = tables.sessions.c, tables.knowledge.c
    of_sessions = sa.select(session.project, sa.func.count(), sa.func.count(session.private_to))
    of_sessions = of_sessions.where(visible(tables.sessions, caller)).group_by(session.project)
    of_entries = sa.select(entry.project, sa.func.count()).group_by(entry.project)
    live = entry.workspace_id == caller.workspace_id, entry.latest, ~entry.deleted
    sessions, entries = tx.rows(of_sessions), tx.rows(of_entries.where(*live))

    names = projects.distinct(row.project for row in (*sessions, *entries))
    found = {projects.normalized(name): Project(name) for name in names}
    for name, count, private in sessions:
        if project := found.get(projects.normalized(name)):
            project.sessions += count
            project.is_shared |= count > private
    for name, count in entries:
        if project := found.get(projects.normalized(name)):
            project.entries += count
            project.is_shared = True
    return list(found.values())


listed = reads(in_use)
