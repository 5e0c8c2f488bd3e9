from tests.harness import waiting
from tests.web.visitors import words


def test_an_admin_ends_all_of_a_members_access(sqlite_team, visitor):
    admin = visitor(sqlite_team, "ana", "admin")
    browsers = [visitor(sqlite_team, "ben"), visitor(sqlite_team, "ben", "reader")]
    question = admin.submit("/members/revoke-all", holder="ben")
    assert words(question).count("token of ben") == 2
    assert [each.get("/").status_code for each in browsers] == [200, 200]

    assert "The access of ben has ended" in words(admin.confirm(question))

    waiting.until(lambda: [each.get("/").status_code for each in browsers] == [303, 303])
    assert admin.read("/members").count("Revoked") == 2


def test_the_page_warns_of_a_name_that_differs_only_in_case(sqlite_team, visitor):
    admin = visitor(sqlite_team, "ana", "admin")

    assert "only in case" in words(admin.submit("/members", member="Ana"))
    assert "only in case" not in words(admin.submit("/members", member="ana"))
