import pytest

from tests.formats.sources.clones import counts, imported, told
from tests.tools import calls
from thoughtline.formats.parsing import decoding
from thoughtline.formats.sources import records

CONTEXT, DECISION = "Orders get lost when a worker restarts.", "We queue orders in Postgres."


def nygard(title="1. Queue orders", status="Accepted", decision=DECISION):
    return (
        f"# {title}\n\nDate: 2021-03-04\n\n## Status\n\n{status}\n\n## Context\n\n{CONTEXT}\n\n"
        f"## Decision\n\n{decision}\n\n## Consequences\n\nVacuuming matters more.\n"
    )


MADR = f"""---
status: "accepted"
date: 2021-03-04
decision-makers:
  - Bo <bo@example.com>
---
# Queue orders

## Context and Problem Statement

{CONTEXT}

```md
Status: superseded by 9
## Decision
```

## Considered Options

* Use Kafka
* Use a Postgres table
* Use cron

## Decision Outcome

Chosen option: "Use a Postgres table", because Kafka needs a team.

### Consequences

* Bad, because vacuuming matters more.
"""


def read(tmp_path, source, name="adr/0001-queue.md"):
    (path := tmp_path / name).parent.mkdir(exist_ok=True)
    path.write_text(source)
    return records.Shelf(path.parent, "shop", None).read(path, source)


def test_a_record_is_recalled_with_its_source_and_all_of_it_is_searched(shop, bring, ben):
    shop.commit("Add", {"docs/adr/0001-queue.md": MADR})
    assert counts(bring(shop.path)) == (1, 0)
    session = imported(ben)["Queue orders"]
    assert (session["author"], session["created_at"][:10]) == ("Bo (imported)", "2021-03-04")
    assert session["steps"][-1]["details"]["ruled_out"] == ["Use Kafka", "Use cron"]
    (entry,) = told(ben, "orders get lost when a worker restarts")
    assert entry["source"] == "decision record docs/adr/0001-queue.md"
    assert (entry["basis"], entry["outcome"][:13]) == ("stated", "Chosen option")
    assert "vacuuming" in str(ben.call("search_thoughts", query="vacuuming"))


@pytest.mark.parametrize(
    ("status", "expected"),
    [
        ("✅ **Accepted**.", None),
        ("Accepted (one of proposed, accepted, superseded by another)", None),
        ("Amended by [2](0002-x.md)", None),
        ("> `Pending`", "proposed"),
        ("Under discussion", "proposed"),
        ("REJECTED", "rejected"),
        ("Deprecated (no superseding ADR)", "deprecated"),
        ("~~Accepted~~ Partly superseded", "superseded"),
        ("Accepted\n\nSuperceded by [gone](0009-gone.md)", "superseded"),
    ],
)
@pytest.mark.parametrize("form", ["## Status\n\n{}", "- **Status:** {}", "| Status | {} |"])
def test_the_start_of_the_status_decides(tmp_path, form, status, expected):
    entry = read(tmp_path, nygard().replace("## Status\n\nAccepted", form.format(status)))
    assert entry["source"].get("status") == expected
    assert bool(entry["mark"]) == (expected not in (None, "proposed"))
    assert (entry["steps"][-1]["kind"] == "finding") == (expected != "proposed")


@pytest.mark.parametrize(
    ("old", "new", "is_superseded"),
    [
        ("Superseded by [Kafka](./0002-kafka.md)", "Accepted", True),
        ("superseded by ADR-0002", "Accepted", True),
        ("Accepted", "Accepted\n\nSupercedes [1. Queue](0001-queue.md)", True),
        ("Accepted", "Proposed\n\nSupersedes [1. Queue](0001-queue.md)", False),
        ("Accepted", "Accepted\n\nAmends [1. Queue](0001-queue.md)", False),
    ],
)
def test_either_record_may_name_the_other(tmp_path, old, new, is_superseded):
    (tmp_path / "adr").mkdir()
    (tmp_path / "adr/0001-queue.md").write_text(nygard(status=old))
    successor = read(tmp_path, nygard("2. Kafka", new), "adr/0002-kafka.md")
    mark = read(tmp_path, nygard(status=old))["mark"]
    assert (mark and mark["replaced_by"]) == (successor["id"] if is_superseded else None)


def test_a_bare_choice_keeps_its_options(tmp_path):
    options = "We chose option 2.\n\n## Options\n\n1. Kafka\n2. A table\n3. Cron"
    finding = read(tmp_path, nygard(decision=options))["steps"][-1]
    assert "2. A table" in finding["content"]
    assert finding["details"]["ruled_out"] == ["Kafka", "Cron"]


def test_a_postmortems_cause_is_stated_and_its_summary_is_only_an_excerpt(shop, bring, ben):
    report = "# {}\n\n## Summary\n\n{}\n\n## Timeline\n\n### 15:11\n\nPaged.\n\n{}"
    cause = "## Root Cause(s)\n\nThe certificate had expired."
    disk = "Uploads failed with ENOSPC because the scratch disk was full of old layers."
    reports = {
        "incidents/tls.md": report.format("Login outage", "Nobody could log in by SAML.", cause),
        "incidents/disk.md": report.format("Uploads fail", disk, ""),
    }
    shop.commit("Add", reports)
    bring(shop.path)
    stated, excerpt = (
        told(ben, "login outage by SAML")[0],
        told(ben, "uploads fail, ENOSPC disk")[0],
    )
    assert (stated["basis"], stated["source"]) == ("stated", "postmortem incidents/tls.md")
    assert (excerpt["basis"], "old layers" in str(excerpt)) == ("excerpt", True)


def test_the_report_says_what_was_passed_over(command, shop, solo):
    session = calls.solve(solo, CONTEXT, DECISION)
    files = {
        "adr/0001-use-a-template.md": nygard(),
        "adr/0002-ours.md": calls.exported(solo, session, format="decision"),
        "adr/README.md": "# Records\n\nOne may be superseded.",
        "adr/adr-template.md": nygard(),
        "adr/blank.md": nygard("{short title of the problem}"),
        "AGENTS.md": nygard(),
        "README.md": "# Shop\n\n## Why\n\nTo sell.\n\n## How\n\nOnline.",
    }
    shop.commit("Add", files)
    assert command("import", "shop").stdout.splitlines() == [
        "shop/AGENTS.md: skipped, as agents read this file already.",
        "shop/adr/0002-ours.md: skipped, as it was exported from Thoughtline.",
        "shop/adr/README.md: skipped, as it is an index.",
        "shop/adr/adr-template.md: skipped, as it is a template.",
        "shop/adr/blank.md: skipped, as it is a template.",
        "records:shop: Added 1 session, and updated 0.",
        "1 file read, 6 skipped, 0 failed.",
    ]


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        ("**Status:**\nProposed", "proposed"),
        ("**Status**\n\nRejected", "rejected"),
        ("**Owner:** Bo · **Status:** Proposed", "proposed"),
        ('+++\nstatus = "proposed"\n+++', "proposed"),
        ("| Owner | Status |\n|---|---|\n| Bo | Rejected |", "rejected"),
        ("| Status | Owner |\n|:--|:--|\n| Accepted | Bo |", None),
        ("| Status | Accepted |\n|---|---|\n| Owner | Bo |", None),
        ("## Current status\n\nProposed", "proposed"),
        ("## Overview\n\n- Status: Proposed", "proposed"),
        ("## Status\n\n🚧", "proposed"),
        ("## Status\n\nFinalizing", "proposed"),
        ("## Status\n\n~~Accepted~~\n\nDeprecated", "deprecated"),
        ("## Status\n\n- [ ] Proposed\n- [x] Accepted\n- [ ] Rejected", None),
        ("## Status\n\n- [ ] Proposed\n- [ ] Accepted", "proposed"),
        ("## Status\n\n2021-03-04: Accepted", None),
        ("## Status\n\nAccepted 2021-03-04\n\nDeprecated 2022-01-01", "deprecated"),
        ("## Status\n\nAccepted\n\nRejected options are listed below.", None),
        ("## Status\n\nAccepted on 2021-03-04, now superseded by ADR-7", "superseded"),
        ("Status: Accepted (superseded by [Kafka](0007-kafka.md))", "superseded"),
        ("> **Note:** This ADR has been superseded by [Kafka](0007-kafka.md).", "superseded"),
        ("Status: Accepted, and may be superseded by ADR-7", None),
        ("Status: Accepted [proposed | superseded by [ADR-5](0005-example.md)]", None),
        ("The old queue was superseded by version 2.", None),
    ],
)
def test_a_status_is_found_however_it_is_laid_out(tmp_path, written, expected):
    entry = read(tmp_path, nygard().replace("## Status\n\nAccepted", written))
    assert entry["source"].get("status") == expected


@pytest.mark.parametrize(
    ("folder", "heading", "expected"),
    [
        ("adr", "Decision", None),
        ("adr", "Proposal", "proposed"),
        ("drafts", "Decision", "proposed"),
        ("rejected", "Decision", "rejected"),
    ],
)
def test_with_no_status_a_folder_or_a_heading_may_tell(tmp_path, folder, heading, expected):
    source = nygard().replace("## Status\n\nAccepted", "").replace("Decision", heading)
    assert read(tmp_path, source, f"{folder}/1.md")["source"].get("status") == expected


@pytest.mark.parametrize(
    ("decision", "ruled_out"),
    [
        ("We use Postgres.", ["Kafka", "Cron"]),
        ("We use Postgres for orders. Reports go by cron.", ["Kafka"]),
        ("We will not use Kafka. Our database is enough.", []),
    ],
)
def test_an_option_that_may_have_been_chosen_is_not_ruled_out(tmp_path, decision, ruled_out):
    options = f"<!-- Say what. -->\n\n{decision}\n\n## Options\n\n- Kafka\n- Postgres\n- Cron"
    finding = read(tmp_path, nygard(decision=options))["steps"][-1]
    assert (finding["content"], finding["details"].get("ruled_out", [])) == (decision, ruled_out)


@pytest.mark.parametrize(
    "change",
    [
        {"adr/0001-queue.md": nygard(status="Deprecated")},
        {"adr/0002-kafka.md": nygard("2. Kafka", "Accepted\n\nSupersedes ADR-0001")},
    ],
)
def test_a_mark_is_by_whoever_outdated_the_record_and_of_that_day(shop, bring, ben, change):
    shop.commit("Add", {"adr/0001-queue.md": nygard()})
    shop.commit("Outdate", change, author="Bo")
    shop.commit("Tidy", {name: f"{said}\nMore.\n" for name, said in change.items()}, author="Cy")
    bring(shop.path)
    mark = imported(ben)["Queue orders"]["mark"]
    assert (mark["author"], mark["created_at"][:7]) == ("Bo (imported)", "2023-11")


@pytest.mark.parametrize(
    ("written", "ruled_out"),
    [
        ("## Alternatives\n\n- Kafka\n  - Needs a team\n- Cron", ["Kafka", "Cron"]),
        ("## Alternative approaches\n\n- Kafka\n- Risk scoring", ["Kafka", "Risk scoring"]),
        ("## Alternatives\n\n### Kafka\n\n- Needs a team\n\n### Cron\n\n- Slow", ["Kafka", "Cron"]),
        ("## Alternatives\n\nKafka would do, but:\n\n- Needs a team", []),
        ("## Alternatives\n\n- Kafka\n\nWe held against it:\n\n- Needs a team", ["Kafka"]),
        ("## Alternatives\n\n1. Kafka\n- Needs a team\n\n2. Cron\n- Slow", ["Kafka", "Cron"]),
        ("## Alternatives\n\n1. Kafka\n\nBut:\n\n1. Needs a team\n2. Costly", ["Kafka"]),
        ("## Alternatives\n\n- Kafka\n- **Cons:**\n- Needs a team", ["Kafka"]),
        ("## Alternatives\n\n* Bad, because Kafka needs a team", []),
        ("## Alternatives\n\nKafka.\n\n### Pros\n\n- Fast\n\n### Cons\n\n- Needs a team", []),
        ("## Alternatives\n\n- Kafka\n\n### 4.1 Drawbacks\n\n- Needs a team", ["Kafka"]),
        ("## Alternatives and their drawbacks\n\n- Needs a team", []),
        ("## Alternative considered\n\n- Needs a team", []),
        ("## Rejected alternatives: Kafka\n\n- Needs a team", []),
        ("## Alternative B\n\n### Cost\n\nHigh.", []),
        (
            "## Options\n\n### Alternative 1: Kafka\n\n- Needs a team\n\n"
            "### Alternative 2: Queue in Postgres\n\n- Vacuuming",
            ["Alternative 1: Kafka"],
        ),
        ("## Options\n\nWe saw two:\n\n- Kafka\n- Postgres", ["Kafka"]),
        ("## Options\n\nA table has drawbacks:\n\n- Postgres\n- Vacuuming", []),
        ("## Options\n\n**Table**\n\n- In Postgres\n- Vacuuming\n\n**Kafka**\n\n- A team", []),
    ],
)
def test_what_is_said_of_an_option_is_not_an_option(tmp_path, written, ruled_out):
    finding = read(tmp_path, f"{nygard()}\n{written}\n")["steps"][-1]
    assert finding["details"].get("ruled_out", []) == ruled_out


@pytest.mark.parametrize("end", ["\r", "\r\n", "\r\r\n"])
def test_blank_lines_stay_whatever_ends_a_line(end):
    assert decoding.decode(MADR.replace("\n", end).encode(), []) == MADR
