"""Makes git repositories, and reads what an import has stored."""

import itertools
import json
import os
import subprocess

from tests.tools import calls

WHY = "The pool held five connections, and each checkout needs two, so a third buyer had to wait."

_seconds = itertools.count(1_700_000_000, 60)


class Clone:
    def __init__(self, path):
        self.path = path

    @classmethod
    def new(cls, path):
        path.mkdir()
        (clone := cls(path)).git("init", "--initial-branch=main")
        return clone

    def git(self, *arguments, author="Ana Ruiz", input=None):
        who = {"NAME": author, "EMAIL": "ana@example.com", "DATE": f"{next(_seconds)} +0000"}
        names = {f"GIT_{role}_{key}": who[key] for role in ("AUTHOR", "COMMITTER") for key in who}
        command = ["git", *map(str, arguments)]
        done = subprocess.run(
            command, cwd=self.path, env=os.environ | names, input=input, capture_output=True
        )
        assert done.returncode == 0, done.stderr
        return done.stdout.decode(errors="replace").strip()

    def commit(self, message, files=None, author="Ana Ruiz"):
        for name, content in (files or {f"src/{next(_seconds)}.py": "pass"}).items():
            (self.path / name).parent.mkdir(parents=True, exist_ok=True)
            (self.path / name).write_text(content)
        self.git("add", "--all")
        self.git("commit", "--allow-empty", "--message", message, author=author)
        return self.git("rev-parse", "HEAD")

    def clone(self, path, *options):
        self.git("clone", *options, self.path.as_uri(), path)
        return Clone(path)


def imported(member):
    """Each imported session as its archive has it, by title."""
    listed = member.call("list_sessions", source="*", limit=100)["sessions"]
    archives = (json.loads(calls.exported(member, each["id"])) for each in listed)
    return {session["title"]: session for each in archives for session in each["sessions"]}


def counts(result):
    return result["new_count"], result["updated_count"]


def told(member, query):
    found = member.call("recall", query=query)
    return [*found.get("related", ()), *found.get("maybe_related", found.get("maybeRelated", ()))]


def delete(member, session_id):
    version = calls.version(member, session_id)
    member.call("delete_session", session_id=session_id, expected_version=version)
