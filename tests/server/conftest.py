import pytest

from tests.harness import servers

STRICT = {
    "public_url": "https://team.example.com/think",
    "allowed_hosts": "*.internal.example.com",
    "cors_origins": "https://app.example.com",
    "rate_limit": 60,
    "max_streams": 2,
    "metrics_token": "for-the-scraper",
}


@pytest.fixture(scope="session")
def replica_on(server_on):
    """A second process on a shared server's database, with the settings of a careful team."""
    running = {}

    def beside(database):
        if database.kind not in running:
            url = server_on(database).database_url
            running[database.kind] = servers.Server(url, **STRICT).__enter__()
        return running[database.kind]

    yield beside
    for server in running.values():
        server.__exit__()


@pytest.fixture
def replica(database, replica_on):
    return replica_on(database)


@pytest.fixture
def plain(sqlite, server_on):
    return server_on(sqlite)


@pytest.fixture
def strict(sqlite, replica_on):
    return replica_on(sqlite)


@pytest.fixture
def token(sqlite_team):
    """Good on `plain` and on `strict`."""
    return sqlite_team.token("ana")
