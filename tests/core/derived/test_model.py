"""Choosing, fetching and changing the embedding model, and doing without one."""

import hashlib
import http.server
import json
import shutil
import socket
import threading

import pytest

from tests.core.derived.test_meaning import BILLED, CHARGED, IDEMPOTENCY, SOLVED, vectors
from tests.harness import raw, servers, waiting
from tests.tools.calls import search, solve, think, told
from thoughtline.core.derived import job, model, recipe
from thoughtline.core.derived.service import Meaning
from thoughtline.db import database

# A field that ONNX ignores. It changes the file, and leaves the network as it is.
IGNORED_FIELD = b"\xf8\x07\x01"


@pytest.fixture
def folder(model_files, tmp_path):
    """A copy of the default model."""
    copy = tmp_path / "model"
    copy.mkdir()
    shutil.copyfile(model_files.weights, copy / "model.onnx")
    shutil.copyfile(model_files.tokenizer, copy / "tokenizer.json")
    return copy


def warnings(server):
    return [str(event) for event in server.events if event["level"] in ("warning", "error")]


def assert_goes_by_words(member):
    session = solve(member, CHARGED, IDEMPOTENCY)
    assert search(member, BILLED) == []
    assert search(member, "idempotency key")[0]["sessionId"] == session
    assert told(think(member, CHARGED)) == [session]


def test_with_none_everything_goes_by_words(solo, plain):
    assert_goes_by_words(solo)
    assert "embedding" not in plain.log


@pytest.mark.parametrize("fault", ["offline", "damaged"])
def test_without_its_model_a_server_goes_by_words_and_says_why_once(
    sqlite, start_server, monkeypatch, tmp_path, fault
):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setenv("HF_HOME", str(tmp_path / "empty"))
    monkeypatch.delenv("HF_HUB_CACHE", raising=False)
    for name in ("model.onnx", "tokenizer.json"):
        (tmp_path / name).write_text("damaged")
    server = start_server(sqlite.create(), embedding_model=tmp_path if fault == "damaged" else None)

    waiting.until(lambda: warnings(server), "the warning")
    assert_goes_by_words(server.team().join("ana"))
    (warning,) = warnings(server)
    assert f"could not be {'downloaded' if fault == 'offline' else 'loaded'}" in warning
    assert "by words alone" in warning


def damaged(weights):
    """The file with rubbish in its first layers. It still loads and runs."""
    content, start = weights.read_bytes(), weights.stat().st_size * 6 // 10
    return content[:start] + b"\x7f" * 100_000 + content[start + 100_000 :]


@pytest.mark.parametrize("fault", ["cut weights", "rubbish", "no tokenizer", "no folder"])
def test_each_kind_of_broken_folder_is_reported(folder, plain, caplog, fault):
    if fault == "cut weights":
        (folder / "model.onnx").write_bytes((folder / "model.onnx").read_bytes()[:100_000])
    elif fault == "rubbish":
        (folder / "model.onnx").write_bytes(damaged(folder / "model.onnx"))
    else:
        (folder / "tokenizer.json").unlink()
    meaning = Meaning(str(folder / "absent" if fault == "no folder" else folder))

    assert [plain.portal.call(meaning.downloaded_model) for _ in range(2)] == [None, None]
    assert [str(folder) in message for message in caplog.messages] == [True]


@pytest.fixture
def hub(model_files, monkeypatch, tmp_path):
    """Serves the default model's files, which a test may replace, to a cache that starts empty."""
    (revision,) = model.PINNED_REVISIONS.values()
    files = {"onnx/model_quantized.onnx": model_files.weights.read_bytes()}
    files["tokenizer.json"] = model_files.tokenizer.read_bytes()
    tags = {name: hashlib.sha256(content).hexdigest() for name, content in files.items()}

    class Hub(http.server.BaseHTTPRequestHandler):
        def do_HEAD(self):
            if "/tree/" in self.path:
                listed = [{"type": "file", "path": n, "size": 1, "oid": "0"} for n in files]
                name, content = "tree", json.dumps(listed).encode()
            elif self.path.startswith("/api/"):
                name, content = "info", json.dumps({"id": "a/b", "sha": revision}).encode()
            else:
                name = self.path.split("/", 5)[5]
                content = files[name]
            self.send_response(200)
            self.send_header("X-Repo-Commit", revision)
            self.send_header("ETag", tags.get(name) or hashlib.sha1(content).hexdigest())
            self.send_header("Content-Length", len(content))
            self.end_headers()
            return content

        def do_GET(self):
            self.wfile.write(self.do_HEAD())

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "cache"))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.delenv("HF_HUB_OFFLINE", raising=False)
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield files
        server.shutdown()


@pytest.mark.slow
@pytest.mark.parametrize("name", ["onnx/model_quantized.onnx", "tokenizer.json"])
def test_a_damaged_copy_is_never_used_and_is_downloaded_again(hub, sqlite, tmp_path, name):
    def said(command):
        done = servers.cli(command, database_url=url, embedding_model=None, forked=False)
        return done.stdout + done.stderr

    whole, url = hub[name], sqlite.create()
    hub[name] = whole[:300_000] + b"7" * 8 + whole[300_008:]
    assert "wrong hash" in said("reindex")
    assert "its copy is damaged" in said("doctor")

    hub[name] = whole
    assert "could not" not in said("reindex")
    assert next(tmp_path.glob(f"cache/*/snapshots/**/{name}")).read_bytes() == whole
    assert "L6-v2 works" in said("doctor")


@pytest.mark.slow
def test_a_named_model_is_used_only_with_its_configuration(hub, sqlite, tmp_path):
    def said(command):
        done = servers.cli(command, database_url=url, embedding_model="a/b", forked=False)
        return done.stdout + done.stderr

    url = sqlite.create()
    hub["onnx/model.onnx"] = hub.pop("onnx/model_quantized.onnx")
    hub["model.safetensors"] = b"not needed"
    hub[recipe.POOLING] = b'{"pooling_mode": "cls"}'
    assert "could not" not in said("reindex")
    assert "a/b works" in said("doctor")
    (snapshot,) = tmp_path.glob("cache/*/snapshots/*")
    assert recipe.read(snapshot).pooling == "cls"
    assert not (snapshot / "model.safetensors").exists()

    (snapshot / recipe.POOLING).unlink()
    assert "is not downloaded yet" in said("doctor")


def test_a_download_that_hangs_delays_neither_start_nor_calls_nor_stop(
    sqlite, start_server, monkeypatch, tmp_path
):
    with socket.create_server(("127.0.0.1", 0)) as silent_hub:
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{silent_hub.getsockname()[1]}")
        monkeypatch.setenv("HF_HOME", str(tmp_path))
        monkeypatch.setenv("HF_HUB_ETAG_TIMEOUT", "600")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        for name in ("HF_HUB_OFFLINE", "HF_HUB_CACHE"):
            monkeypatch.delenv(name, raising=False)
        server = start_server(sqlite.create(), embedding_model=None)
        silent_hub.settimeout(waiting.DEADLINE_SECONDS)
        with silent_hub.accept()[0] as download, server.team() as team:
            (revision,) = model.PINNED_REVISIONS.values()
            assert revision in download.recv(4_096).decode()
            assert_goes_by_words(team.join("ana"))
            assert server.stop() == 0


@pytest.mark.slow
def test_a_model_may_be_a_folder_and_a_changed_one_rebuilds_the_vectors(
    sqlite, start_server, folder
):
    def stored():
        return [row.model for row in vectors(team)]

    server = start_server(sqlite.create(), embedding_model=folder)
    team = server.team()
    with team.join("ana") as ana:
        session = solve(ana, CHARGED, IDEMPOTENCY)
    server.wait_for_vectors()
    before = stored()
    assert server.stop() == 0

    with (folder / "model.onnx").open("ab") as weights:
        weights.write(IGNORED_FIELD)
    server.start()
    waiting.until(lambda: stored() != before, "the new vector")
    assert told(team.connect(ana.token).call("recall", query=BILLED)) == [session]
    assert (len(stored()), warnings(server)) == (1, [])


def test_existing_sessions_get_vectors_even_if_the_model_fails_on_one(
    sqlite, start_server, folder, monkeypatch
):
    embed = model.Model._embed

    def fail_on_spam(self, prefix, said):
        if "spam" in said:
            raise RuntimeError("the network failed")
        return embed(self, prefix, said)

    monkeypatch.setattr(model.Model, "_embed", fail_on_spam)
    server, meaning = start_server(sqlite.create()), Meaning(str(folder))
    team = server.team()
    ana = team.join("ana")
    for problem, answer, _ in SOLVED:
        solve(ana, problem, answer)

    running = database.in_background(job.run_forever(server.db, meaning))
    with server.portal.wrap_async_context_manager(running):
        waiting.until(lambda: [bool(row.model) for row in vectors(team)] == [True] * len(SOLVED))
    alike, failed = (
        team.run(lambda db, said=said: meaning.similarities(db, team.operator, said))
        for said in (BILLED, "Mail lands in spam")
    )
    assert (len(alike.rows), failed) == (len(SOLVED) - 1, None)


@pytest.mark.slow
def test_stdio_searches_by_meaning_writes_only_replies_and_exits(
    model_files, sqlite_team, tmp_path
):
    settings = {"embedding_model": None, "data_dir": tmp_path}
    with sqlite_team.attach(servers.on_stdio("stdio", **settings)) as local:
        solve(local, CHARGED, IDEMPOTENCY)
        waiting.until(lambda: search(local, BILLED), "the session's vector")

    lines = [raw.initialize(), raw.think(BILLED, request_id=2)]
    done = servers.cli("stdio", input="".join(f"{json.dumps(x)}\n" for x in lines), **settings)
    assert sorted(json.loads(line)["id"] for line in done.stdout.splitlines()) == [1, 2]
    assert {json.loads(line)["level"] for line in done.stderr.splitlines()} == {"info"}


def test_commands_that_do_not_search_load_no_model(sqlite_team, monkeypatch):
    monkeypatch.setenv("PYTHONPROFILEIMPORTTIME", "1")
    imported = sqlite_team.cli("token", "list", embedding_model=None, forked=False).stderr

    assert "thoughtline" in imported
    assert not any(name in imported for name in ("onnxruntime", "tokenizers", "huggingface_hub"))
