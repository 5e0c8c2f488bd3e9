import codecs
import gzip
import json

import pytest

from tests.formats import files
from tests.formats.files import Branches, pretty, staged, uid
from thoughtline.errors import InvalidInput
from thoughtline.formats.parsing.decoding import Unrecognised
from thoughtline.formats.readers import detection, notes_store
from thoughtline.formats.readers.building import ReadContext
from thoughtline.limits import MAX_STEP_CHARS, MAX_STEPS
from thoughtline.models import Kind

FORMATS = files.every_text_format()


def read(data, name=""):
    reading = ReadContext("ana", name, started_at=files.START)
    return detection.read(data, reading), " ".join(reading.all_repairs())


def only_session(data):
    contents, repairs = read(data)
    (incoming,) = contents.sessions
    return incoming.transcript.session, incoming.transcript.steps, repairs


def refusal(data):
    with pytest.raises(InvalidInput) as raised:
        read(data)
    return str(raised.value)


def thoughts(steps):
    return [(step.label, step.content) for step in steps if step.kind is Kind.THOUGHT]


def reindented(text):
    if text.startswith("#"):
        return text.replace("\n  ", "\n\t")
    if '"header"' in text:
        return "\n".join(pretty(json.loads(line)) for line in text.split("\n") if line)
    return json.dumps(json.loads(text), sort_keys=True)


WAYS_TO_SAVE = {
    "mark": lambda text: codecs.BOM_UTF8 + text.encode(),
    "utf-16": lambda text: text.encode("utf-16"),
    "utf-16 with no mark": lambda text: text.encode("utf-16-be"),
    "utf-32": lambda text: text.encode("utf-32"),
    "utf-32 with no mark": lambda text: text.encode("utf-32-le"),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "blank lines around": lambda text: f"\n\n{text}\n\n",
    "fenced": lambda text: f"````json\n{text}\n````\n",
    "re-indented": reindented,
    "indented on a web page": lambda text: text.replace("\n  ", "\n\xa0\xa0"),
}


@pytest.mark.parametrize("way", WAYS_TO_SAVE)
@pytest.mark.parametrize("kind", FORMATS)
def test_a_file_reads_the_same_however_it_was_saved(kind, way):
    original, _ = read(FORMATS[kind].encode())
    resaved, _ = read(WAYS_TO_SAVE[way](FORMATS[kind]))
    assert resaved.format == kind
    assert resaved.sessions == original.sessions
    assert {f.key: f.value for f in resaved.knowledge} == {
        f.key: f.value for f in original.knowledge
    }


def test_windows_text_is_read_and_the_guess_is_told():
    _, steps, repairs = only_session(FORMATS["branches-handoff"].encode("cp1252"))
    assert steps[0].content.endswith("Café users first.")
    assert "Windows-1252" in repairs


def test_a_merge_and_its_copies_become_one_marker():
    session, steps, repairs = only_session(files.mail_queue().handoff())
    assert [step.label for step in steps if step.number] == [
        *("main:1", "main:2", "dns:1", "dns:2", "main:3", "workers:1", "workers:2", "main:7")
    ]
    (marker,) = (step for step in steps if step.kind is Kind.MERGE)
    assert marker.details == {"branch": "workers", "steps": 2}
    assert session.branches["workers"].marker_id == marker.id
    assert session.open_branches == ["dns"]
    assert steps[1].superseded_by == steps[4].id
    assert steps[2].outdated_by == steps[1].id
    assert steps[2].created_at == files.START
    assert "one marker" in repairs


def test_thoughts_that_hold_the_formats_own_markers_stay_thoughts():
    lookalikes = [
        Branches().think("decoy").handoff(),
        "=== MERGED BRANCH: side ===\nBranch created from [main:1]\nContained 1 thoughts",
        "[from side] not a copy",
    ]
    server = Branches()
    for lookalike in lookalikes:
        server.think(lookalike)
    server.branch("side").think("real").merge("side").think("[from side] real")
    session, steps, _ = only_session(server.handoff())
    assert [content for _, content in thoughts(steps)] == [*lookalikes, "real", "[from side] real"]
    assert session.branches["side"].status == "merged"


@pytest.mark.parametrize(
    ("name", "kept"),
    [("main", "main (2)"), ("", "(unnamed)"), ("a ===\n] *b*:1", "a ===\n] *b*:1"), ("7", "7")],
)
def test_a_branch_may_have_any_name(name, kept):
    server = Branches().think("start").branch(name)
    server.branches[name]["thoughts"].append({"thought": "aside", "thoughtNumber": 1})
    session, steps, _ = only_session(server.merge(name).handoff())
    assert thoughts(steps) == [("main:1", "start"), (f"{kept}:1", "aside")]
    assert session.branches[kept].status == "merged"


def test_thoughts_written_to_a_branch_after_its_merge_are_kept():
    server = Branches().think("start").branch("side").think("early").merge("side")
    session, steps, _ = only_session(server.think("late", 2, "side").handoff())
    assert thoughts(steps)[1:] == [("side:1", "early"), ("side:2", "late")]
    assert session.branches["side"].status == "merged"


def test_revising_a_merge_copy_supersedes_its_original():
    server = Branches().think("start").branch("side").think("wrong").merge("side")
    _, steps, _ = only_session(server.think("right", isRevision=True, revisesThought=3).handoff())
    assert steps[1].superseded_by == steps[-1].id


def test_a_handoff_keeps_repeated_numbers_and_lost_fork_points():
    server = Branches().think("first job").think("second job", 1, revisesThought=9)
    server.track, server.number = "misspelt", 5
    session, steps, repairs = only_session(server.branch("lost").think("kept").handoff())
    assert thoughts(steps) == [
        ("main:1", "first job"),
        ("main:1", "second job"),
        ("lost:1", "kept"),
    ]
    assert (session.branches["lost"].parent, session.branches["lost"].origin_id) == ("main", None)
    assert all(word in repairs for word in ("repeats", "without a link", "fork point"))


def test_branches_may_nest_as_deep_as_the_limit():
    server = Branches().think("start")
    for depth in range(1_000):
        server.branch(f"b{depth}").think("deeper")
    session, _, _ = only_session(server.handoff())
    assert session.branches["b999"].parent == "b998"
    assert "1,000 branches" in refusal(server.branch("one more").handoff())


def test_an_archive_keeps_its_ids_links_times_and_outcome():
    session, steps, repairs = only_session(FORMATS["notes-archive"])
    by_id = {step.id: step for step in steps}
    assert (session.id, session.status, session.version) == (uid("uploads"), "finalized", 6)
    assert by_id[uid("guess")].superseded_by == uid("fix")
    assert by_id[uid("plan")].outdated_by == uid("guess")
    assert by_id[uid("proxy")].sources[0]["locator"] == "line 4"
    assert by_id[uid("plan")].created_at.isoformat() == files.at(3)
    assert session.branches["proxy"].origin_id == uid("seen")
    assert steps[-1].details["completion"]["evidence_step_ids"] == [uid("proxy")]
    assert not repairs


def test_an_archive_that_its_own_server_would_refuse_loses_no_step():
    notes = [
        files.note("a", "first", parent="nowhere"),
        files.note("a", "same id", position=7),
        files.note("b", "no origin", branch="side"),
    ]
    _, steps, repairs = only_session(pretty(files.notes_archive(notes)))
    assert [step.content for step in steps] == ["first", "same id", "no origin"]
    assert len({step.id for step in steps}) == 3
    assert all(word in repairs for word in ("without a link", "Renumbered", "new id"))


def test_staged_thoughts_keep_stages_tags_and_links():
    session, steps, _ = only_session(files.staged_store())
    assert steps[0].details == {
        "total": 6,
        "next": True,
        "stage": "Problem Definition",
        "tags": ["money"],
    }
    assert steps[1].content == "Tax is rounded per line.\u2028So says the log."
    assert steps[1].superseded_by == uid("Totals are rounded twice.")
    assert session.branches["decimals"].origin_id == steps[1].id


def test_a_staged_history_of_several_jobs_loses_no_thought():
    history = [
        staged(1, "one job", timestamp="2025-03-04T09:30:00"),
        staged(1, "another job"),
        staged(5, "revises nothing", isRevision=True, revisesThoughtNumber=4),
        staged(2, "on a branch", branchFromThought=1, branchId="main"),
    ]
    session, steps, repairs = only_session(pretty({"thoughts": history}))
    assert [step.label for step in steps] == ["main:1", "main:1", "main:5", "main (branch):2"]
    assert session.branches["main (branch)"].origin_id == uid("another job")
    assert all(word in repairs for word in ("no zone", "repeats", "without a link", "Renamed"))


def test_a_store_may_be_cut_anywhere_in_its_last_line():
    whole = files.staged_store([staged(1, "kept café"), staged(2, "cut } 日本語")]).encode()
    for end in range(whole.rindex(b"\n{") + 2, len(whole) - 1):
        _, steps, repairs = only_session(whole[:end])
        assert [step.content for step in steps] == ["kept café"]
        assert "Line 3 was cut off" in repairs


def test_a_store_that_was_gathered_into_one_array_reads_the_same():
    records = [json.loads(line) for line in files.staged_store().split("\n") if line]
    assert read(pretty(records)) == read(files.staged_store())
    assert "line 6: 1.thought is missing" in refusal(pretty([records[0], {}]))


@pytest.mark.parametrize(
    "data",
    [
        "// index.js\nconst thoughts = ['thought'];",
        '/** Docs */\nexport const name = "thought";',
        '{"level": "info"}\n{"level": "error"}\n',
        "{{ a template }}",
        '{"first": {"id": 1, "content": "A blog post"}}',
        '{"main": "index.js", "branches": ["next"]}',
        b"\0\0\0\1Bud1\0\0\x10\0",
        b"\0\0\0 ftypisom\0\0\2\0",
    ],
)
def test_another_programs_file_is_neither_imported_nor_called_damaged(data):
    with pytest.raises(Unrecognised):
        read(data)


def test_each_root_of_a_lateral_store_is_a_session_and_each_fork_a_branch():
    first, second = (each.transcript for each in read(pretty(files.lateral_store()))[0].sessions)
    assert [s.label for s in first.steps] == [
        "main:1",
        "branch_1:1",
        "branch_1:2",
        "branch_1 (2):1",
    ]
    assert first.steps[1].id == "thought_1741080600002"
    assert first.steps[1].is_rebellion
    assert first.steps[1].details == {"direction": "opposite"}
    assert first.steps[0].created_at.isoformat() == "2025-03-04T09:30:00.001000+00:00"
    assert second.session.title == "What if logs were sung?"


def test_a_sqlite_store_gives_what_its_exports_would(tmp_path):
    files.write_notes_store(tmp_path / "worklog.sqlite3")
    found = notes_store.read(tmp_path / "worklog.sqlite3", ReadContext("ana"))
    exported = [
        *read(files.staged_store())[0].sessions,
        *read(FORMATS["notes-archive"])[0].sessions,
    ]
    assert found == exported
    assert [path.name for path in tmp_path.iterdir()] == ["worklog.sqlite3"]


def test_text_past_the_limit_goes_on_in_further_steps():
    long = "ab" * MAX_STEP_CHARS + "c"
    _, steps, repairs = only_session(files.staged_store([staged(1, long)]))
    assert "".join(step.content for step in steps) == long
    assert [len(step.content) for step in steps] == [MAX_STEP_CHARS, MAX_STEP_CHARS, 1]
    assert "Split text" in repairs


def test_too_many_steps_are_refused_with_the_limit():
    assert "20,000 steps" in refusal(json.dumps({"thoughts": [{"thought": "x"}] * (MAX_STEPS + 1)}))


def test_text_that_cannot_be_stored_is_replaced_and_told():
    _, steps, repairs = only_session('{"thoughts": [{"thought": "a\\u0000b\\ud800"}]}')
    assert steps[0].content == "a\ufffdb\ufffd"
    assert "U+FFFD" in repairs


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ("", "line 1: the file is empty"),
        ("\nDear diary", "line 2: the file is in no known format"),
        ('{"name": "left-pad"}', "line 1: the file is JSON, but in no known format"),
        ('{"thoughts": [\n{"thought": "a"}\n{"thought": "b"}]}', "line 3: invalid JSON"),
        (
            '{"thoughts": [\n{"thought": "a"},\n{"tags": []}]}',
            "line 3: thoughts.1.thought is missing",
        ),
        ('{"thoughts": [{"thought": "a",\n"tags": 3}]}', "line 2: thoughts.0.tags should be"),
        ('{"thoughts": [],\n"version": 3}', "line 2: version is not known"),
        ('{"thoughts": [\n{"thought": "a', "line 2: the JSON stops before it is complete"),
        ('{"thoughts":\n' + "[" * 5_000, "line 2: JSON may be nested 64 levels"),
        ('{"thoughts":\n' + "[" * 100 + "]" * 100 + "}", "line 2: JSON may be nested 64 levels"),
        (files.staged_store().replace('"stage"', "stage", 1), "line 2: invalid JSON"),
        (files.staged_store() + "stray words\n", "line 6: invalid JSON"),
        (files.mail_queue().handoff()[:300], "ends without its State Data"),
        (Branches().think(Branches().handoff()).handoff().rpartition("\n### State")[0], "cut off"),
        (f"{Branches().handoff()}\n{files.mail_queue().handoff()}", "line 15: one handoff ends"),
        ('{"thoughts": [{"thought": "a", "timestamp": "4.3.2025"}]}', "like 2025-03-04T09:30"),
        ('{"format": "thoughtline-archive", "version": 3}', "The newest that can be read is 2"),
        (b'{"thoughts": ["\xc3\xa9",\n"\xff"]}', "line 2: the text is not valid UTF-8"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", "not text"),
        (gzip.compress(b"{}", mtime=0), "thoughtline restore"),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_anything_else_is_refused_with_its_cause_and_line(data, message):
    assert message in refusal(data)
