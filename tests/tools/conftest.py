import pytest


@pytest.fixture
def ana(team):
    return team.join("ana")


@pytest.fixture
def ben(team):
    return team.join("ben")


@pytest.fixture
def solo(sqlite_team):
    """A member, for behaviour that no database has a part in."""
    return sqlite_team.join("ana")
