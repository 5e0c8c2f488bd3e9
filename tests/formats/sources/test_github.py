import json

from tests.formats.sources.clones import WHY, counts, imported, told

CAUSE = "The cause was the cookie path: it was set to /login, so the cart lost its session."


def comment(body, login="bo", day="02", **fields):
    when = f"2024-01-{day}T09:00:00Z"
    return {"id": body, "author": {"login": login}, "body": body, "createdAt": when, **fields}


def thread(number, page="issues", **fields):
    return {
        "number": number,
        "title": f"Cart {number} empties after login",
        "body": "Mail me: cy@example.com",
        "state": "CLOSED",
        "closedAt": "2024-01-02T10:00:00Z",
        "url": f"https://github.com/team/shop/{page}/{number}",
        "author": {"login": "cy", "is_bot": False},
        **fields,
    }


def saved(tmp_path, *threads):
    (path := tmp_path / "gh.json").write_text(json.dumps(threads))
    return path


def test_an_issues_closing_comments_are_an_excerpt_until_it_is_reopened(bring, ben, tmp_path):
    noise = comment("Buy pills", isMinimized=True), comment("Stale", "github-actions")
    solved = thread(1, comments=[comment(CAUSE), *noise, comment("Me too", day="20")])
    path = saved(tmp_path, solved, thread(2), thread(3, comments=[comment(CAUSE)] * 100))
    assert bring(path)["skipped"] == {"no closing comment": 1, "gh left out its last comments": 1}
    (session,) = imported(ben).values()
    assert [step["content"][-8:] for step in session["steps"]] == ["[e-mail]", "session."]
    (entry,) = told(ben, "the cart empties after login")
    assert (entry["basis"], entry["source"], entry["author"]) == (
        *("excerpt", "issue #1", "bo (imported)"),
    )
    assert counts(bring(path, by="ben")) == (0, 0)

    reopened = thread(1, state="OPEN", closedAt=None, updatedAt="2024-02-01T00:00:00Z")
    assert counts(bring(saved(tmp_path, reopened))) == (0, 1)
    assert told(ben, "the cart empties after login")[0]["mark"] == "outdated"


def test_only_a_merged_pull_request_that_explains_is_a_finding(bring, ben, tmp_path):
    form = f"<!-- {WHY} -->\r\n## What and why\r\n- [x] {WHY}\r\n"
    merged = {"page": "pull", "state": "MERGED", "mergedAt": "2024-01-02T10:00:00Z"}
    path = saved(
        tmp_path,
        thread(1, **merged, body=form + CAUSE, files=[{"path": "web/cookies.py"}]),
        thread(2, **merged, body=form),
        thread(3, **merged, body=WHY, author={"login": "app/snyk", "is_bot": True}),
        thread(4, "pull", body=WHY),
    )
    assert bring(path)["skipped"] == {"no explanation": 1, "by a bot": 1, "not merged": 1}
    (session,) = imported(ben).values()
    (step,) = session["steps"]
    assert (step["kind"], step["content"]) == ("finding", f"## What and why\n{CAUSE}")
    assert (session["project"], step["details"]["files"]) == ("shop", ["web/cookies.py"])

    later = merged | {"mergedAt": "2024-03-01T00:00:00Z", "body": "Reverts team/shop#1"}
    assert counts(bring(saved(tmp_path, thread(5, **later)))) == (0, 1)
    assert counts(bring(saved(tmp_path, thread(1, **merged, body=CAUSE)))) == (0, 0)
    assert told(ben, "the cart empties after login")[0]["reason"] == "Reverted by pull request #5."


def test_an_empty_list_is_no_failure_and_a_missing_field_is_named(command):
    assert command("import", "-", input="[]\n").returncode == 0
    refused = command("import", "-", input=json.dumps([thread(1, closedAt=None)]))
    assert (refused.returncode, "0.closedAt is missing" in refused.stderr) == (1, True)


def test_a_pull_request_holds_again_once_its_revert_is_reverted(bring, ben, tmp_path):
    def merged(number, body):
        when = f"2024-0{number}-01T00:00:00Z"
        return thread(number, "pull", state="MERGED", mergedAt=when, body=body)

    listed = [merged(2, "Reverts team/shop#1"), merged(1, CAUSE)]
    bring(saved(tmp_path, *listed))
    assert counts(bring(saved(tmp_path, merged(3, "Reverts team/shop#2"), *listed))) == (0, 1)
    assert counts(bring(saved(tmp_path, *listed))) == (0, 0)
    assert ["mark" in each for each in imported(ben).values()] == [False]


def test_a_deleted_account_is_no_bot(bring, ben, tmp_path):
    ghost = {"login": "app/", "is_bot": True}
    bring(saved(tmp_path, thread(1, author=ghost, comments=[comment(CAUSE)])))
    assert [each["author"] for each in imported(ben).values()] == ["unknown (imported)"]


def test_a_squashed_commit_and_its_pull_request_are_told_once(shop, bring, ben, tmp_path):
    pull = thread(1, "pull", state="MERGED", body=CAUSE + WHY)
    shop.commit(f"{pull['title']} (#1)\n\n{pull['body']}")
    bring("--git", shop.path, saved(tmp_path, pull))
    (entry,) = told(ben, "the cart empties after login")
    for session in imported(ben).values():
        ben.call("update_session", session_id=session["id"], mark="wrong", reason="It was DNS.")
        (entry,) = told(ben, "the cart empties after login")
        assert entry["mark"] == "wrong"
        ben.call("update_session", session_id=session["id"], mark="none")
