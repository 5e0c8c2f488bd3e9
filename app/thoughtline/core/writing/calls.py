"""One call of `sequentialthinking`, as the rules for recording it see it."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from thoughtline.core.log import sketches
from thoughtline.models import MAIN, Caller

SENT_CALLS_KEPT = 1_024

# The latest pairs of a socket and a call's digest: a set that knows its oldest member.
_sent: dict[tuple[object, str], None] = {}


@dataclass(frozen=True, slots=True, kw_only=True)
class Thought:
    """The arguments. None is what the caller left out."""

    text: str
    number: int | None = None
    """0 comes from callers that count from zero, and from those that mean no number."""
    total: int | None = None
    more: bool | None = None
    is_revision: bool = False
    revises: int | None = None
    branch_from: int | None = None
    branch_id: str | None = None
    track: str | None = None
    needs_more: bool | None = None
    summary: str | None = None
    budget: int | None = None

    @property
    def named_branch(self) -> str | None:
        return next((name for name in (self.branch_id, self.track) if name and name != MAIN), None)

    @property
    def existing_branch(self) -> str | None:
        """The branch that the thought takes to be there already."""
        return self.track or (None if self.branch_from else self.branch_id)

    @property
    def is_plain(self) -> bool:
        # Some models send branchFromThought: 1 on every call.
        return not (self.named_branch or self.is_revision or (self.branch_from or 0) > 1)

    @property
    def is_opening(self) -> bool:
        return self.is_plain and (self.number == 1 or (self.number == 0 and bool(self.total)))


class Call(NamedTuple):
    thought: Thought
    words: sketches.Words
    digest: str
    client: str | None
    """See `chains.client_key`."""
    time: datetime
    is_conversation_known: bool = False
    is_new_sender: bool = False
    """Nothing says that its sender has made this call before."""
    private: bool | None = None
    """What the call itself asks for, if anything."""
    default_budget: int | None = None
    similarities: Mapping[str, float] | None = None
    """How near the thought's meaning is to each session's title, by id. None until it is needed."""


def is_new_sender(caller: Caller, digest: str) -> bool:
    """Protocol 2026-07-28 has no connections, so there the socket stands in for one."""
    if caller.conversation or caller.connection:
        return False
    is_new = caller.socket is None or (caller.socket, digest) not in _sent
    _sent[caller.socket, digest] = None
    if len(_sent) > SENT_CALLS_KEPT:
        del _sent[next(iter(_sent))]
    return is_new
