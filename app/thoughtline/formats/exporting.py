"""Renders a stored session in one of the export formats."""

import asyncio
from collections.abc import Sequence

from thoughtline.core.transfer import exports
from thoughtline.core.views import documents
from thoughtline.db import Database
from thoughtline.formats.media_types import Format
from thoughtline.formats.writers import archive, decision, markdown, mermaid
from thoughtline.models import Caller, Handoff, Session, Transcript


async def render(
    db: Database, caller: Caller, session_id: str, format: Format, *, is_kept: bool = True
) -> tuple[Session, str]:
    async with db.heavy_call(caller.workspace_id):
        if format == "json":
            transcript, handoffs = await exports.session_with_handoffs(db, caller, session_id)
        else:
            transcript = await documents.transcript(db, caller, session_id, is_kept=is_kept)
            handoffs = []
        return transcript.session, await asyncio.to_thread(write, format, transcript, handoffs)


def write(format: Format, transcript: Transcript, handoffs: Sequence[Handoff] = ()) -> str:
    match format:
        case "json":
            return archive.dumps([archive.entry(transcript, handoffs)])
        case "markdown":
            return markdown.document(transcript)
        case "mermaid":
            return mermaid.graph(transcript)
        case "decision":
            return decision.record(transcript)
