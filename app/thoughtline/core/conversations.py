"""A conversation is one chat, or one sub-agent, as its client or a hook identifies it."""

import dataclasses

from thoughtline.core import ids, projects, text
from thoughtline.models import Caller


def within(
    caller: Caller,
    conversation_id: str | None,
    repository: str | None,
    parent_id: str | None = None,
) -> Caller:
    """Adds what a client has reported. What `caller` already knows stays."""
    if not (conversation_id or repository):
        return caller
    parent = _digest(parent_id) if parent_id != conversation_id else None
    return dataclasses.replace(
        caller,
        conversation=caller.conversation or _digest(conversation_id),
        parent_conversation=caller.parent_conversation if caller.conversation else parent,
        repository=caller.repository or projects.of_repository(repository or ""),
    )


def _digest(reported: str | None) -> str | None:
    """A digest has a fixed length, and nothing that the client chose is stored."""
    return ids.digest(text.storable(reported)) if reported else None
