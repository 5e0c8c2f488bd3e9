"""The docs keep up with the code."""

import json
import re

from scripts import reference
from tests.tools import calls
from thoughtline.clients import configurations
from thoughtline.settings import Settings


def page(name):
    return (reference.DOCS / name).read_text(encoding="utf-8")


def test_the_readmes_exchange_is_real(model_team):
    readme = (reference.DOCS.parent / "README.md").read_text()
    finding, told = map(json.loads, re.findall("(?s)```json(.*?)```", readme))
    model_team.join("ana").call("record_finding", **finding)
    model_team.wait_for_vectors()
    reply = calls.think(model_team.join("ben"), re.search('thinks "(.*?)"', readme)[1])
    (shown,) = told["related"]
    assert shown.items() <= reply["related"][0].items()


def test_the_references_are_not_stale():
    stale = [file.name for file, text in reference.pages().items() if page(file.name) != text]
    assert not stale, "run .venv/bin/python -m scripts.reference"


def test_the_settings_page_has_a_row_for_each_setting_and_no_other():
    documented = re.findall(r"(?m)^\| `THOUGHTLINE_(\w+)`", page("settings.md"))
    assert sorted(documented) == sorted(name.upper() for name in Settings.model_fields)


def test_the_clients_page_names_every_client():
    assert [name for name in configurations.CLIENTS if f"`{name}`" not in page("clients.md")] == []


def test_links_between_pages_lead_somewhere():
    for file in [reference.DOCS.parent / "README.md", *reference.DOCS.glob("*.md")]:
        prose = re.sub(r"(?s)```.*?```|`[^`\n]*`", "", page(file))
        for target, anchor in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", prose):
            linked = file.parent / target if target else file
            assert linked.exists(), f"{file.name} links to {target}"
            assert not anchor or anchor in anchors(linked), f"{file.name} links to #{anchor}"


def anchors(file):
    headings = re.findall("(?m)^#+ (.*)", page(file))
    return {re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings}
