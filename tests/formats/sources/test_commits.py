import json

import pytest

from tests.formats.sources.clones import WHY, counts, imported, told
from thoughtline.formats.sources import entries

FIX = f"Enlarge the connection pool\n\n{WHY}"
TITLE = "Enlarge the connection pool"


def test_a_commit_that_explains_becomes_a_stated_finding_and_the_rest_is_counted(shop, bring, ben):
    shop.git("remote", "add", "origin", "https://ana:hunter2@github.com/team/web-shop.git")
    trailers = "Fixes #12\nCo-authored-by: Bo <bo@example.com>\nSigned-off-by: Ana <a@example.com>"
    commit = shop.commit(f"{FIX} Ask bo@example.com.\n\n{trailers}", {"db/pööl.py": "SIZE = 50"})
    shop.commit("Fix a typo")
    shop.commit("Squash\n\n" + "* fix lint and the tests once more\n" * 5)
    shop.commit(f"Bump a library\n\n{WHY}", author="Renovate Bot")
    shop.git("checkout", "-b", "side", "HEAD~")
    shop.commit("Tidy")
    shop.git("checkout", "main")
    shop.git("merge", "--no-ff", "side", "--message", f"Merge\n\n{WHY}")

    assert counts(bring("--git", shop.path, "--dry-run")) == (1, 0)
    assert imported(ben) == {}
    assert bring("--git", shop.path)["skipped"] == {
        "no explanation": 3,
        "a merge": 1,
        "by a bot": 1,
    }
    session = imported(ben)[TITLE]
    (step,) = session["steps"]
    assert (step["kind"], step["content"]) == ("finding", f"{WHY} Ask [e-mail].")
    assert step["details"] == {"problem": TITLE, "files": ["db/pööl.py"]}
    assert (session["project"], step["author"]) == ("web-shop", "Ana Ruiz (imported)")
    assert step["created_at"].startswith("2023-11-")
    assert session["source"]["url"] == f"https://github.com/team/web-shop/commit/{commit}"
    assert not any(word in json.dumps(session) for word in ("@", "hunter2", "SIZE"))
    (entry,) = told(ben, "checkout waits, as the connection pool held five connections")
    assert (entry["basis"], entry["source"]) == ("stated", f"commit {commit[:12]}")


def test_any_clone_and_any_member_adds_only_what_is_new(shop, bring, ben, tmp_path):
    shop.commit(f"First\n\n{WHY}")
    shop.commit(FIX)
    shallow = shop.clone(tmp_path / "ci", "--depth=1")
    assert counts(bring("--git", shallow.path, by="ci")) == (1, 0)
    assert "files" not in imported(ben)[TITLE]["steps"][0]["details"]
    shop.git("worktree", "add", tmp_path / "tree")
    again = bring("--git", tmp_path / "tree" / "src")
    assert (counts(again), again["skipped"]) == ((1, 0), {"here already": 1})
    assert {each["project"] for each in imported(ben).values()} == {"shop"}


def test_a_revert_outdates_a_commit_from_before_since_until_it_is_reverted(shop, bring, ben):
    commit = shop.commit(FIX)
    bring("--git", shop.path)
    revert = shop.commit(f"Shrink it\n\nThis reverts commit {commit[:9]}.\n\n{WHY}", author="Bo")
    since = shop.git("log", "-1", "--format=%cI")
    assert counts(bring("--git", shop.path, "--since", since)) == (1, 1)
    mark = (stored := imported(ben))[TITLE]["mark"]
    assert (mark["kind"], mark["author"]) == ("outdated", "Bo (imported)")
    assert mark["replaced_by"] == stored["Shrink it"]["id"]

    shop.commit(f"Reapply\n\nThis reverts commit {revert}.")
    assert counts(bring("--git", shop.path)) == (0, 2)
    assert [title for title, each in imported(ben).items() if "mark" in each] == ["Shrink it"]


def test_reverting_a_merge_outdates_what_it_brought_in(shop, bring, ben):
    shop.commit(f"First\n\n{WHY}")
    shop.git("checkout", "-b", "side")
    shop.commit(FIX)
    shop.git("checkout", "main")
    shop.git("merge", "--no-ff", "--no-edit", "side")
    shop.git("revert", "--no-edit", "-m", "1", "HEAD")
    bring("--git", shop.path)
    assert [title for title, each in imported(ben).items() if "mark" in each] == [TITLE]


def test_another_encoding_is_read_and_a_credential_is_masked(shop, bring, ben):
    message = f"接続プールを拡大\n\n{'接続が足りず、三人目の購入者が待たされていた。' * 2}"
    options = "-c", "i18n.commitEncoding=SHIFT_JIS", "commit", "--allow-empty", "--file=-"
    shop.git(*options, input=message.encode("shift_jis"))
    shop.commit(f"{FIX} It uses postgres://shop:s3cr3t!Passw0rd@db.example.com/shop now.")
    bring("--git", shop.path)
    stored = imported(ben)
    assert stored.keys() == {"接続プールを拡大", TITLE}
    assert "s3cr3t" not in json.dumps(stored)


def test_wrapped_prose_is_joined_and_code_and_lists_are_not():
    kept = f"{WHY}\n- {WHY}\n- a list\n\n    {WHY}\n    code\n```\n{WHY}\ncode\n```"
    assert entries.unwrapped(f"{WHY}\n{kept}") == f"{WHY} {kept}"


def test_a_folder_that_is_no_repository_is_refused_and_an_empty_one_is_not(command, shop, home):
    refused = command("import", "--git", home)
    assert (refused.returncode, "not a git repository" in refused.stderr) == (1, True)
    assert command("import", "--git", shop.path).stdout.startswith("git:shop: Added 0 sessions")


@pytest.mark.parametrize(
    ("said", "left"),
    [
        ("Thanks to Bo <bo@localhost>.", "Thanks to Bo."),
        ("[Bo](mailto:bo+x@mail.example.co.uk)", "[Bo]([e-mail])"),
        ("1+ci[bot]@users.noreply.github.com, zoë@exämple.de", "[e-mail], [e-mail]"),
        *((kept, kept) for kept in ("git@github.com:a/b", "icon@2x.png", "left-pad@1.3.0", "@bo")),
    ],
)
def test_addresses_are_taken_out_and_what_only_looks_like_one_stays(said, left):
    assert entries.without_addresses(said) == left


def outdated(member):
    return sorted(title for title, each in imported(member).items() if "mark" in each)


@pytest.mark.parametrize(
    "revert",
    [
        f'Revert "{TITLE}" (#13)\n\nReverts team/shop#12',
        f'Revert "{TITLE} (#12)"\n\nThis reverts commit {"a" * 40}.',
        f"revert: {TITLE}",
    ],
    ids=["squashed", "rebased", "conventional"],
)
def test_a_revert_that_names_no_commit_of_this_history_goes_by_its_subject(
    shop, bring, ben, revert
):
    shop.commit(f"{TITLE} (#3)\n\n{WHY}")
    shop.commit(f"{TITLE} (#12)\n\n{WHY}")
    shop.commit(revert)
    bring("--git", shop.path)
    assert outdated(ben) == [f"{TITLE} (#12)"]
    shop.commit(f'Revert "{revert.splitlines()[0]}"')
    bring("--git", shop.path)
    assert outdated(ben) == []


def test_a_branch_from_before_a_revert_does_not_undo_it(shop, bring, ben, tmp_path):
    shop.commit(FIX)
    laptop = shop.clone(tmp_path / "laptop")
    shop.git("revert", "--no-edit", "HEAD")
    bring("--git", shop.path)
    laptop.git("checkout", "-b", "feature")
    laptop.commit("Begin")
    assert (counts(bring("--git", laptop.path, by="ben")), outdated(ben)) == ((0, 0), [TITLE])


def test_a_merge_is_left_out_where_a_shallow_clone_ends(shop, bring, tmp_path):
    shop.commit("First")
    shop.git("checkout", "-b", "side")
    shop.commit("Second")
    shop.git("checkout", "main")
    shop.git("merge", "--no-ff", "side", "--message", f"Merge branch 'side'\n\n{WHY}")
    assert bring("--git", shop.clone(tmp_path / "ci", "--depth=1").path)["skipped"] == {
        "a merge": 1
    }


def test_prose_that_looks_like_a_trailer_stays_and_a_pasted_diff_does_not(shop, bring, ben):
    said = f"Bug: {WHY}\n\nFollow-on: the report job needs a pool of its own."
    trailers = "Bug: 4711, 4712\nCc: Bo Li <bo@example.com>\nChange-Id: I0f3\nAcked-by: Bo Li"
    diff = "diff --git a/pool.py b/pool.py\n@@ -1 +1 @@\n-SIZE = 5\n+SIZE = 50"
    files = {"keys/bo@example.com.pub": "", "a b\n/commit": ""}
    shop.commit(f"{TITLE}\n\n{said}\n\n{trailers}\n\n{diff}", files)
    bring("--git", shop.path)
    (step,) = imported(ben)[TITLE]["steps"]
    assert (step["content"], step["details"]["files"]) == (said, ["a b\n/commit", "keys/[e-mail]"])


def test_no_part_of_a_credential_is_left_by_cutting_or_joining_lines(shop, bring, ben):
    token = "ghp_" + "Zq8Lm3Xv7Rt2Kp9Wn4Bc6Hd1Jf5Gs0YaUeIo"
    line = "MIIEvQIBADANBgkqhkiG9w0BAQEFAASCBKcwggSjAgEAAoIBAQC7VJTUt9Us8cKj"
    key = f"-----BEGIN PRIVATE KEY-----\n{line}\n{line[::-1]}\n{line}\n-----END PRIVATE KEY-----"
    shop.commit(f"Long\n\n{'word ' * 1_595}{token} and more.")
    shop.commit(f"Key\n\n{WHY}\n\n{key}")
    bring("--git", shop.path)
    stored = json.dumps(imported(ben))
    assert [part for part in (token[:12], line[-12:], line[::-1][:12]) if part in stored] == []


@pytest.mark.parametrize("origin", ["/src/web-shop/.", "/src/web-shop/.git/", "../web-shop.git"])
def test_a_local_remote_names_the_project_too(shop, bring, ben, origin):
    shop.git("remote", "add", "origin", origin)
    shop.commit(FIX)
    bring("--git", shop.path)
    assert imported(ben)[TITLE]["project"] == "web-shop"
