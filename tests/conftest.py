"""The fixtures that all tests share. docs/contributing.md shows how to use them."""

import collections
import contextlib
import functools
import gc
import io
import json
import os
import sys
from subprocess import CompletedProcess

import hypothesis
import jsonschema
import pytest

from tests.harness import databases, pooler, servers, waiting
from thoughtline import cli
from thoughtline.core.derived import model
from thoughtline.settings import Settings

# The settings of the second shared server: each restriction that a team can turn on.
STRICT = {
    "public_url": "https://team.example.com/think",
    "allowed_hosts": "*.internal.example.com",
    "cors_origins": "https://app.example.com",
    "rate_limit": 60,
    "max_streams": 2,
    "metrics_token": "for-the-scraper",
}

# These run on both databases in the quick suite. Any other test's run on Postgres is `slow`.
QUICK_ON_POSTGRES = (
    "tests/core/writing/test_bursts.py",
    "tests/core/retrieval/",
    "tests/db/",
    "tests/releases/",
    "tests/tools/calling/test_schemas.py",
    "tests/tools/test_tenancy.py",
    "tests/tools/toolsets/test_notes.py",
)

hypothesis.settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=50,
    suppress_health_check=[hypothesis.HealthCheck.too_slow],
)
hypothesis.settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--fault-rounds", type=int, default=1, help="how often to inject each fault")
    parser.addoption("--pgbouncer", action="store_true", help="reach Postgres through PgBouncer")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        is_on_postgres = (
            hasattr(item, "callspec") and item.callspec.params.get("database") == "postgres"
        )
        needs_a_browser = "chromium" in item.fixturenames
        if needs_a_browser or (is_on_postgres and not item.nodeid.startswith(QUICK_ON_POSTGRES)):
            item.add_marker(pytest.mark.slow)


def pytest_collection_finish():
    # Each full garbage collection would otherwise walk every imported module.
    gc.freeze()
    gc.set_threshold(cli.YOUNG_OBJECTS)


@pytest.fixture(scope="session", autouse=True)
def _check_each_schema_once():
    """The SDK's client checks a tool's output schema on every new connection, which is slow.

    Each distinct schema is still checked, and so is every reply against its schema.
    """
    validator = jsonschema.Draft202012Validator
    check = validator.check_schema
    check_once = functools.cache(lambda text: check(json.loads(text)))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(validator, "check_schema", lambda schema: check_once(json.dumps(schema)))
        yield


@pytest.fixture(scope="session")
def sqlite(tmp_path_factory):
    return databases.SqliteFiles(tmp_path_factory.mktemp("sqlite"))


@pytest.fixture(scope="session")
def postgres(request):
    relayed = pooler.PgBouncer if request.config.option.pgbouncer else contextlib.nullcontext
    with databases.shared_postgres() as cluster, relayed(cluster) as reached:
        yield reached


@pytest.fixture(scope="session", params=["sqlite", "postgres"])
def database(request):
    """SQLite, then Postgres. `.kind` says which, and `.create()` gives a new database's URL."""
    return request.getfixturevalue(request.param)


@pytest.fixture(scope="session")
def default_model():
    """The name of the default embedding model, which is downloaded if need be."""
    name = Settings.model_fields["embedding_model"].default
    if not model.find(name, download=False):
        model.find(name, download=True)
    return name


@contextlib.contextmanager
def _server_starter():
    """Yields `start(database_url, **settings)`, and kills those servers at the end."""
    with contextlib.ExitStack() as stack:
        yield lambda url, **settings: stack.enter_context(
            servers.Server(url, **{"forked": True, **settings})
        )


@pytest.fixture(scope="session")
def server_on():
    """`server_on(sqlite)` is the one shared server on that kind of database."""
    with _server_starter() as start:
        yield functools.cache(lambda database: start(database.create()))


@pytest.fixture(scope="session")
def server(database, server_on):
    return server_on(database)


@pytest.fixture
def team(server):
    """A new workspace on the shared server, once for each kind of database."""
    with server.team() as workspace:
        yield workspace


@pytest.fixture
def rivals(server):
    """A second workspace beside `team`."""
    with server.team() as workspace:
        yield workspace


@pytest.fixture
def sqlite_team(sqlite, server_on):
    """A workspace on SQLite only, for behaviour that is the same on either database."""
    with server_on(sqlite).team() as workspace:
        yield workspace


@pytest.fixture
def ana(team):
    return team.join("ana")


@pytest.fixture
def ben(team):
    return team.join("ben")


@pytest.fixture(params=["another workspace", "a private session"])
def boundary(request, team, rivals):
    """A member, and the team and name of an admin who must not see that member's sessions."""
    if request.param == "another workspace":
        return team.join("ana"), rivals, "ana"
    return team.join("ana", private="true"), team, "ben"


@pytest.fixture
def solo(sqlite_team):
    """A connected member of `sqlite_team`."""
    return sqlite_team.join("ana")


@pytest.fixture(scope="session")
def model_files():
    """The default embedding model's files, which are downloaded if need be."""
    name = Settings.model_fields["embedding_model"].default
    try:
        return model.find(name, download=False) or model.find(name, download=True)
    except Exception:
        waiting.missing(f"the embedding model {name}")


@pytest.fixture(scope="session")
def model_server_on(model_files):
    """Like `server_on`, but with the default embedding model. The other servers have none."""
    with _server_starter() as start:
        yield functools.cache(lambda database: start(database.create(), embedding_model=None))


@pytest.fixture
def model_team(sqlite, model_server_on):
    """A workspace on SQLite that is searched by meaning too."""
    with model_server_on(sqlite).team() as workspace:
        yield workspace


@pytest.fixture(scope="session")
def replica_on(server_on):
    """`replica_on(sqlite)` is a second server on the shared server's database, set to `STRICT`."""
    with _server_starter() as start:
        yield functools.cache(lambda database: start(server_on(database).database_url, **STRICT))


@pytest.fixture
def replica(database, replica_on):
    return replica_on(database)


@pytest.fixture
def plain(sqlite, server_on):
    """The shared SQLite server, which has the default settings but no rate limit."""
    return server_on(sqlite)


@pytest.fixture
def strict(sqlite, replica_on):
    """A replica of `plain` with the `STRICT` settings."""
    return replica_on(sqlite)


@pytest.fixture
def token(sqlite_team):
    """A writer's token that both `plain` and `strict` accept."""
    return sqlite_team.token("ana")


@pytest.fixture
def start_server():
    """`start_server(database_url, **settings)`: a private server to stop, kill and start again."""
    with _server_starter() as start:
        yield start


@pytest.fixture
def private_postgres():
    """A Postgres cluster that the test may stop, kill and start again."""
    with databases.Postgres() as cluster:
        yield cluster


@pytest.fixture
def command(monkeypatch, capsys, tmp_path):
    """Run a command inside the test process, the quickest way. Keywords are settings."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, input="", **settings):
        with monkeypatch.context() as patch:
            variables = servers.environment(**{"data_dir": tmp_path, **settings})
            patch.setattr(os, "environ", variables)
            patch.setattr(sys, "argv", ["thoughtline", *map(str, arguments)])
            patch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(input.encode())))
            with pytest.raises(SystemExit) as ended:
                cli.main()
        return CompletedProcess(arguments, ended.value.code or 0, *capsys.readouterr())

    return run


def pytest_terminal_summary(terminalreporter):
    """List the missing programs that made tests skip."""
    reasons = [str(report.longrepr[-1]) for report in terminalreporter.stats.get("skipped", [])]
    absent = collections.Counter(r.partition("MISSING: ")[2] for r in reasons if "MISSING: " in r)
    if absent:
        terminalreporter.section("NOT EVERYTHING WAS TESTED", "!", red=True, bold=True)
    for what, count in absent.items():
        terminalreporter.line(
            f"{count} tests were skipped because this is missing: {what}.", red=True
        )
