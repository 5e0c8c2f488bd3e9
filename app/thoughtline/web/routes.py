"""Every address of the site."""

from starlette.routing import Route

from thoughtline.models import Role
from thoughtline.web import assets
from thoughtline.web.pages import (
    browsing,
    curating,
    downloads,
    knowledge,
    live,
    members,
    reading,
    signing_in,
    uploading,
)
from thoughtline.web.site import SIGN_IN, Page, Site

_SESSION = "/sessions/{session_id}"

PAGES = (
    Page(SIGN_IN, signing_in.form, signing_in.sign_in, role=None),
    Page("/sign-out", signing_in.parting_form, signing_in.sign_out, role=None),
    Page("/", browsing.sessions),
    Page("/decisions", browsing.decisions),
    Page("/connect", members.connect),
    Page(_SESSION, reading.session),
    Page(f"{_SESSION}/events", live.events, for_programs=True),
    Page(f"{_SESSION}/download", downloads.session, for_programs=True),
    Page(f"{_SESSION}/note", curating.note_form, curating.add_note, Role.WRITER),
    Page(f"{_SESSION}/finalize", curating.finalize_form, curating.finalize, Role.WRITER),
    Page(f"{_SESSION}/reopen", curating.reopen_form, curating.reopen, Role.WRITER),
    Page("/handoffs/{name:path}", reading.handoff, for_programs=True),
    Page("/exports/{name:path}", downloads.export, for_programs=True),
    Page("/import", uploading.form, uploading.upload, Role.WRITER, takes_file=True),
    Page("/knowledge", knowledge.entries),
    Page("/knowledge/entry", knowledge.entry),
    Page("/knowledge/new", knowledge.new_form, knowledge.create, Role.WRITER),
    Page("/knowledge/edit", knowledge.edit_form, knowledge.edit, Role.WRITER),
    Page("/knowledge/delete", knowledge.entry, knowledge.delete, Role.WRITER),
    Page("/members", members.tokens, members.create_token, Role.ADMIN),
    Page("/members/revoke", members.tokens, members.revoke_token, Role.ADMIN),
    Page("/audit", members.audit_record, role=Role.ADMIN),
)


def of(site: Site) -> list[Route]:
    return [*map(site.route, PAGES), Route("/static/{name}", assets.serve)]
