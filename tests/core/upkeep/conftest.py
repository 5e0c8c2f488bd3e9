import pytest

from thoughtline.core.accounts import policies


@pytest.fixture
def root(team):
    """An admin of `team`, which stores credentials as they are sent."""
    team.run(lambda db: policies.change(db, team.operator, secrets="off"))
    return team.join("root", role="admin", toolsets="all")
