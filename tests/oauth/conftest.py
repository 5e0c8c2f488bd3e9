import contextlib
import functools
import secrets

import pytest

from tests.harness import servers
from tests.oauth import people, providers
from tests.web.conftest import visitor  # noqa: F401


@pytest.fixture(scope="session")
def provider_server():
    with providers.running() as running:
        yield running


@pytest.fixture
def provider(provider_server):
    provider_server.reset()
    return provider_server


@pytest.fixture(scope="session")
def oauth_server_on(server_on, provider_server):
    """Replicas of the shared server, with OAuth and single sign-on turned on."""
    settings = {"oauth": True, "forked": True, **provider_server.settings}
    with contextlib.ExitStack() as stack:
        yield functools.cache(
            lambda database, number=1: stack.enter_context(
                servers.Server(server_on(database).database_url, **settings)
            )
        )


@pytest.fixture
def server(database, oauth_server_on):
    return oauth_server_on(database)


@pytest.fixture
def twin(database, oauth_server_on):
    """A second replica that is set up like `server`."""
    return oauth_server_on(database, 2)


@pytest.fixture
def sqlite_team(sqlite, oauth_server_on):
    with oauth_server_on(sqlite).team() as workspace:
        yield workspace


@pytest.fixture
def domain():
    return f"{secrets.token_hex(4)}.example"


@pytest.fixture
def cat(domain):
    return {"sub": domain, "email": f"cat@{domain}", "email_verified": True}


@pytest.fixture
def arrive(provider):
    return functools.partial(people.arrive, provider)
