"""Every address of the site."""

import functools

from starlette.routing import Route

from thoughtline.models import Role
from thoughtline.oauth import provider
from thoughtline.settings import Settings
from thoughtline.web import assets
from thoughtline.web.pages import (
    account,
    actions,
    audit,
    browsing,
    consent,
    curating,
    digest,
    downloads,
    filing,
    finding,
    joining,
    knowledge,
    leavers,
    live,
    members,
    noting,
    projects,
    pruning,
    reading,
    redacting,
    signing_in,
    single_sign_on,
    uploading,
)
from thoughtline.web.site import DOWNLOAD, SIGN_IN, PageRoute, Site

_SESSION = "/sessions/{session_id}"

_entrance = functools.partial(PageRoute, role=None, leads_elsewhere=True, outlives_sign_in=True)

PAGES = (
    _entrance(SIGN_IN, signing_in.form, signing_in.sign_in),
    _entrance("/sign-out", signing_in.sign_out_form, signing_in.sign_out),
    PageRoute("/join", joining.form, joining.take_token, role=None, leads_elsewhere=True),
    PageRoute("/switch", account.shown, signing_in.switch),
    PageRoute("/account", account.shown, account.create_token, leads_elsewhere=True),
    PageRoute("/account/revoke", account.shown, account.revoke),
    PageRoute(DOWNLOAD, downloads.started),
    PageRoute("/", browsing.sessions),
    PageRoute("/decisions", browsing.decisions),
    PageRoute("/actions", actions.listed),
    PageRoute("/actions/assign", actions.listed, actions.assign, Role.WRITER),
    PageRoute("/digest", digest.shown, for_programs=True),
    PageRoute("/connect", members.connect),
    PageRoute(_SESSION, reading.session),
    PageRoute(f"{_SESSION}/events", live.events, for_programs=True),
    PageRoute(f"{_SESSION}/download", downloads.session, for_programs=True, is_download=True),
    PageRoute(f"{_SESSION}/note", noting.form, noting.submit, Role.WRITER),
    PageRoute(f"{_SESSION}/finding", finding.form, finding.submit, Role.WRITER),
    PageRoute(f"{_SESSION}/finalize", curating.finalize_form, curating.finalize, Role.WRITER),
    PageRoute(f"{_SESSION}/reopen", curating.reopen_form, curating.reopen, Role.WRITER),
    PageRoute(
        f"{_SESSION}/redact", redacting.step_form, redacting.step, Role.WRITER, verbatim=("text",)
    ),
    PageRoute(f"{_SESSION}/edit", filing.edit_form, filing.edit, Role.WRITER),
    PageRoute(f"{_SESSION}/privacy", filing.privacy_form, filing.set_privacy, Role.WRITER),
    PageRoute(f"{_SESSION}/mark", filing.mark_form, filing.mark, Role.WRITER),
    PageRoute(f"{_SESSION}/move", filing.move_form, filing.move, Role.WRITER),
    PageRoute("/projects", projects.listed),
    PageRoute("/projects/rename", projects.rename_form, projects.rename, Role.WRITER),
    PageRoute("/handoffs/{name:path}", reading.handoff, for_programs=True),
    PageRoute("/exports/{name:path}", downloads.export, for_programs=True, is_download=True),
    PageRoute("/import", uploading.form, uploading.upload, Role.WRITER, takes_file=True),
    PageRoute("/knowledge", knowledge.entries),
    PageRoute("/knowledge/entry", knowledge.entry),
    PageRoute("/knowledge/new", knowledge.new_form, knowledge.create, Role.WRITER),
    PageRoute("/knowledge/edit", knowledge.edit_form, knowledge.edit, Role.WRITER),
    PageRoute("/knowledge/delete", knowledge.entry, knowledge.delete, Role.WRITER),
    PageRoute("/knowledge/purge", knowledge.entry, knowledge.purge, Role.WRITER),
    PageRoute("/redact", redacting.form, redacting.everywhere, Role.ADMIN, verbatim=("text",)),
    PageRoute("/redact/rule", redacting.form, redacting.set_rule, Role.ADMIN),
    PageRoute("/prune", pruning.form, pruning.prune, Role.ADMIN),
    PageRoute("/prune/rule", pruning.form, pruning.set_rule, Role.ADMIN),
    PageRoute("/members", members.listed, members.create_token, Role.ADMIN),
    PageRoute("/members/revoke", members.listed, members.revoke_token, Role.ADMIN),
    PageRoute("/members/revoke-all", members.listed, leavers.end, Role.ADMIN),
    PageRoute("/members/invite", members.listed, members.invite, Role.ADMIN),
    PageRoute("/audit", audit.record, role=Role.ADMIN),
)
OAUTH_PAGES = (PageRoute("/oauth/authorize", consent.form, consent.answer, leads_elsewhere=True),)
SINGLE_SIGN_ON_PAGES = (
    _entrance("/sign-in/sso", single_sign_on.form, single_sign_on.begin),
    _entrance(provider.CALLBACK_PATH, single_sign_on.finish),
    PageRoute(
        single_sign_on.QUESTION_PATH,
        single_sign_on.question,
        single_sign_on.answer,
        role=None,
        leads_elsewhere=True,
    ),
    PageRoute("/account/unlink", account.shown, account.unlink),
    PageRoute("/members/lift", members.listed, leavers.lift, Role.ADMIN),
    PageRoute("/account/link", account.shown, single_sign_on.begin_link, leads_elsewhere=True),
    PageRoute("/members/admit", members.listed, members.put_rule, Role.ADMIN),
    PageRoute("/members/admit/remove", members.listed, members.remove_rule, Role.ADMIN),
)


def build(site: Site, settings: Settings) -> list[Route]:
    pages: list[PageRoute] = [*PAGES]
    pages += OAUTH_PAGES if settings.oauth else ()
    pages += SINGLE_SIGN_ON_PAGES if settings.oidc_issuer else ()
    return [*map(site.route, pages), Route("/static/{name}", assets.serve)]
