"""What commands do with the embedding model, and without it."""

import json
import sys

import pytest

from tests.harness import servers, waiting
from tests.tools import calls
from thoughtline.cli import tool_client
from thoughtline.core.derived import refresh

PROBLEM = "Customers are billed twice when the payment request is retried."
IN_OTHER_WORDS = "duplicate credit card charges"


@pytest.fixture
def empty_cache(monkeypatch, tmp_path):
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


def about_the_model(url, model):
    printed = servers.cli("doctor", database_url=url, embedding_model=model).stdout
    (line,) = [line for line in printed.splitlines() if line.split()[1] == "model"]
    return line


@pytest.mark.slow
def test_doctor_counts_the_sessions_that_lack_a_vector(database, start_server, default_model):
    url = database.create()
    assert about_the_model(url, default_model).endswith("works.")
    server = start_server(url)
    calls.create(server.team().join("ana"))
    assert "is turned off" in about_the_model(url, "none")
    assert "to be made for 1 session:" in about_the_model(url, default_model)
    server.cli("reindex", embedding_model=default_model)
    assert about_the_model(url, default_model).endswith("No session is waiting for a vector.")


def test_neither_doctor_nor_search_downloads_the_model(sqlite_team, solo, empty_cache):
    calls.think(solo, PROBLEM)
    line = about_the_model(sqlite_team.server.database_url, None)
    assert line.startswith("note")
    assert "is not downloaded yet" in line
    assert PROBLEM in sqlite_team.cli("search", "billed", embedding_model=None).stdout
    assert not empty_cache.exists()


def test_a_damaged_model_is_explained_and_fails_no_command(sqlite_team, solo, tmp_path):
    calls.think(solo, PROBLEM)
    for name in ("tokenizer.json", "model.onnx"):
        (tmp_path / name).write_text("cut off")
    line = about_the_model(sqlite_team.server.database_url, tmp_path)
    assert line.startswith("note")
    assert "could not be loaded" in line
    assert "Check THOUGHTLINE_EMBEDDING_MODEL" in line
    searched = sqlite_team.cli("search", "billed", embedding_model=tmp_path)
    assert PROBLEM in searched.stdout
    assert searched.stderr.count("could not be loaded") == 1


def test_without_onnxruntime_doctor_says_why_and_nothing_is_downloaded(
    sqlite_team, solo, command, empty_cache, default_model, monkeypatch
):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    calls.think(solo, PROBLEM)
    where = {"database_url": sqlite_team.server.database_url, "workspace": sqlite_team.name}
    where["embedding_model"] = default_model
    done = command("doctor", **where)
    assert (done.returncode, done.stdout.count("onnxruntime is not installed")) == (0, 1)
    assert "No vectors were made" in command("reindex", "-w", sqlite_team.name, **where).stderr
    assert PROBLEM in command("search", "billed", **where).stdout
    assert not empty_cache.exists()


@pytest.mark.slow
def test_doctor_and_the_log_name_a_workspace_that_the_model_cannot_read(
    database, start_server, default_model
):
    server = start_server(database.create(), embedding_model=default_model)
    lisbon, london = (server.team(name).join("ana") for name in ("lisbon", "london"))
    for number in range(24):
        calls.create(london, "Let me think this through." if number % 2 else f"{PROBLEM} {number}")
        calls.create(lisbon, f"O relatório {number} não mostra as vendas da noite.")
    calls.create(london, "Die Überweisung wird doppelt gebucht.")
    server.wait_for_vectors()

    printed = server.cli("doctor", embedding_model=default_model).stdout
    (note,) = [line for line in printed.splitlines() if "cannot read" in line]
    assert "24 of the latest 24 sessions in the workspace lisbon" in note
    waiting.until(lambda: "workspace lisbon are in a language" in server.log, "the warning")
    assert server.log.count("cannot read") == 1


def test_reindex_does_the_rest_when_it_cannot_download(sqlite_team, solo, empty_cache, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    calls.think(solo, PROBLEM)
    said = sqlite_team.cli("reindex", "-w", sqlite_team.name, embedding_model=None).stderr
    assert "refreshed 1 of 1 session" in said
    assert said.count("could not be downloaded") == 1
    assert "No vectors were made" in said


def test_search_makes_the_missing_vectors_and_finds_other_words(team, ana, default_model):
    session = calls.think(ana, PROBLEM)["sessionId"]
    calls.think(ana, "The settings page needs a dark theme.")
    assert json.loads(team.cli("search", IN_OTHER_WORDS, "--json").stdout) == []
    found = team.cli("search", IN_OTHER_WORDS, "--json", embedding_model=default_model)
    assert [hit["sessionId"] for hit in json.loads(found.stdout)] == [session]


def test_search_does_not_wait_for_every_vector(
    sqlite_team, solo, command, default_model, monkeypatch
):
    monkeypatch.setattr(tool_client, "EMBEDDING_SECONDS", 0)
    for number in range(refresh.AT_ONCE + 2):
        calls.create(solo, f"Oven {number} burns the loaves")
    where = {"database_url": sqlite_team.server.database_url, "workspace": sqlite_team.name}
    done = command("search", "loaves", **where, embedding_model=default_model)
    assert "burns the loaves" in done.stdout
    assert "Only words are searched in 2 older sessions" in done.stderr


@pytest.mark.slow
def test_only_a_search_with_a_query_loads_the_model(sqlite, default_model, monkeypatch, tmp_path):
    monkeypatch.setenv("PYTHONPROFILEIMPORTTIME", "1")
    options = {"database_url": sqlite.create(), "workspace": "demo", "forked": False}

    def loads_it(*arguments):
        done = servers.cli(*arguments, **options, embedding_model=default_model, cwd=tmp_path)
        return "onnxruntime" in done.stderr

    commands = [
        ["demo"],
        ["sessions"],
        ["search"],
        ["knowledge", "list"],
        ["export", "--all", "--output", "all.json"],
        ["import", "all.json"],
    ]
    assert [arguments for arguments in commands if loads_it(*arguments)] == []
    assert loads_it("search", "checkout")
