"""axe-core on every page. Pages are found by following links, and in the table of routes."""

import json
import re
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

import pytest
from starlette.routing import compile_path

from tests.formats import files
from tests.harness import waiting
from tests.tools import calls
from tests.web.tabs import send
from tests.web.visitors import long_archive
from thoughtline.web import routes

AXE = Path(__file__).parent.parent / "node_modules/axe-core/axe.min.js"
DESKTOP, PHONE = {"width": 1280, "height": 800}, {"width": 320, "height": 640}
SCREENS = {
    "desktop-light": {"viewport": DESKTOP, "color_scheme": "light"},
    "phone-dark": {"viewport": PHONE, "color_scheme": "dark", "has_touch": True},
}
FOR_PROGRAMS = {route.path for route in routes.PAGES if route.for_programs}
WIDE = "wide_" * 60
MARKDOWN = f"""# A heading

**Bold** and a [link](https://example.com/).

> A quotation

```
{WIDE}
```

| Name | {WIDE} |
|---|--:|
| a | 1 |

### A lower heading
"""
FAULTS = """async () => {
    const found = [];
    const check = async (context, rules) => {
        const {violations} = await axe.run(context, {rules, resultTypes: ["violations"]});
        for (const {id, nodes} of violations) {
            for (const {html, target} of nodes) {
                const isAuthors = document.querySelector(target).closest(".prose");
                if (id !== "heading-order" || !isAuthors) found.push(`${id}: ${html.slice(0, 99)}`);
            }
        }
        const {scrollWidth, clientWidth} = document.documentElement;
        if (scrollWidth > clientWidth) found.push("the page scrolls sideways");
    };
    for (const fold of document.querySelectorAll("details:not(.menu)")) fold.open = true;
    // The rest of a long list is like its start, and takes long to check.
    for (const item of document.querySelectorAll("li:nth-child(n + 15)")) item.remove();
    await check(document, {"target-size": {enabled: true}});
    const menus = [...document.querySelectorAll(".menu")];
    for (const menu of new Map(menus.map((each) => [each.innerText, each])).values()) {
        menu.open = true;
        await check(menu, {});
        if (menu.lastElementChild.getBoundingClientRect().left < 0) found.push("a menu is cut off");
        menu.open = false;
    }
    return found;
}"""


def add_what_the_demo_lacks(member):
    member.call("import_session", content=long_archive(60, kind="next_action"))
    session_id = calls.create(member, WIDE[:150], project=WIDE[:60])
    calls.add(member, session_id, MARKDOWN, "decision")
    calls.finalize(member, session_id, outcome=MARKDOWN, next_actions=[WIDE], risks=[WIDE])
    calls.reopen(member, session_id, MARKDOWN)
    parts = {"checked": WIDE, "ruledOut": [WIDE], "files": [WIDE]}
    calls.add(member, calls.record(member, WIDE, MARKDOWN, **parts)["sessionId"], MARKDOWN)
    member.call("sequentialthinking_handoff", sessionId=session_id, note=MARKDOWN)
    member.call("set_knowledge", key=WIDE[:100], value=MARKDOWN)
    for project in (WIDE[:60], "other"):
        member.call("set_knowledge", key="in.both", value=project + WIDE, project=project)
    member.call("update_session", session_id=session_id, mark="outdated", reason=WIDE)
    return session_id


def route_of(address):
    path = urlsplit(address).path
    return next((r.path for r in routes.PAGES if compile_path(r.path)[0].match(path)), path)


def kind_of(address):
    """Sessions, handoffs and entries differ in what they show. Other pages differ by parameters."""
    parts = urlsplit(address)
    route, query = route_of(address), parse_qs(parts.query)
    if route.endswith(("}", "/entry")) and query.keys() <= {"key", "project", "workspace"}:
        return parts.path, parts.query
    return route, *sorted(query)


def is_a_page(page, address):
    """False for a file or a stream."""
    script = """async (address) => {
        const response = await fetch(address, {headers: {Accept: "text/html"}});
        await response.body.cancel();
        return response.headers.get("Content-Type").startsWith("text/html");
    }"""
    return route_of(address) not in FOR_PROGRAMS or page.evaluate(script, address)


def linked_pages(page, *addresses):
    """Leaves `page` on one page of each kind that can be reached from these, in turn."""
    unseen, seen = list(addresses), set()
    while unseen:
        address = unseen.pop(0)
        if kind_of(address) not in seen and is_a_page(page, address):
            page.goto(address)
            links = page.locator("a[href^='/']")
            unseen += links.evaluate_all("all => all.map((a) => a.pathname + a.search)")
            yield
        seen.add(kind_of(address))


def every_page(page, session_id):
    routed = [re.sub("{.*?}", session_id, route.path) for route in routes.PAGES]
    # Without a file to fetch, this page goes straight on to another.
    routed[routed.index("/download")] += f"?next=/sessions/{session_id}/download"
    yield from linked_pages(page, "/?q=pool", "/knowledge?say=timeout", *routed)

    for address, typed in (
        ("/members", {"member": "ana"}),
        ("/members", {"member": "ana", "expires": "soon"}),
        ("/account", {"name": WIDE[:60]}),
        ("/redact", {"text": "connection"}),
        ("/prune", {"older_than": "1s"}),
        ("/prune", {"prune": "1s"}),
        (f"/projects/rename?project={WIDE[:60]}", {"to": "other"}),
    ):
        page.goto(address)
        for name, value in typed.items():
            page.fill(f"main [name={name}]:visible", value)
        with page.expect_event("load"):
            page.keyboard.press("Control+Enter" if address == "/redact" else "Enter")
        yield

    page.goto("/import")
    content = json.dumps(files.notes_archive()).encode()
    page.set_input_files("[name=file]", {"name": "a", "mimeType": "text/plain", "buffer": content})
    with page.expect_navigation():
        page.get_by_role("button", name="Import", exact=True).click()
    yield

    page.goto("/members")
    send(page, "Invite by link", member="cy")
    yield
    invitation = page.inner_text("#secret pre")

    page.context.clear_cookies()
    for address in ("/", invitation):
        page.goto(address)
        yield


@pytest.mark.parametrize("screen", SCREENS)
def test_no_page_has_a_fault_that_axe_can_find(sqlite, start_server, browse, screen):
    if not AXE.exists():
        waiting.missing("axe-core")
    server = start_server(sqlite.create())
    token = server.cli("demo", port=server.port).stdout.strip()
    session_id = add_what_the_demo_lacks(server.team().connect(token, toolsets="all"))
    page = browse(f"{server.base_url}/", token, expected=["status of 40"], **SCREENS[screen])
    page.add_init_script(path=AXE)

    faults, checked = {}, set()
    for _ in every_page(page, session_id):
        checked.add(route_of(page.url))
        faults |= dict.fromkeys(page.evaluate(FAULTS), page.url)
    assert not faults, "\n".join(f"{url} {fault}" for fault, url in faults.items())
    assert checked >= {route.path for route in routes.PAGES} - FOR_PROGRAMS
