"""What hooks and the `recall` tool tell, in the workspaces of `reach`.

In `investigations/`, `everyday.json` adds a team's knowledge, and short prompts of the kind that
make up most of a chat. `typed.jsonl` has further cases as people type them. Both are model-written.
`errors.jsonl` has what real programs printed, each in two folders, and with each `error` an `other`
of the same program, mostly of the same type.
"""

import itertools
import json
import secrets

import uvloop

from benchmarks import asking, reach, tables
from tests.harness import raw
from tests.hooks.events import Chat

ASKINGS = ("reworded", "asked_again")


def run(database):
    everyday = json.loads((reach.FOLDER / "everyday.json").read_text(encoding="utf-8"))
    entries = [{"key": key, "value": value} for key, value in everyday["knowledge"].items()]
    typed, errors = (asking.json_lines(reach.FOLDER / f"{n}.jsonl") for n in ("typed", "errors"))
    tables.start(
        f"Prompts among {reach.OTHER_SESSIONS:,} other sessions",
        "Ranking | Others on like subjects | Cases | Hook: reworded | same symptom "
        "| Unrelated: a session | anything | Everyday: a session | anything | `recall`, any field",
    )
    of_errors = []
    for labels, server, halves in reach.workspaces(database):
        _call(server, "set_knowledge", entries=entries)
        cases = [
            *itertools.chain(*halves.values()),
            *({"everyday": p} for p in everyday["prompts"]),
        ]
        tables.row(*labels, "investigations", *_measure(server, cases))
        _store(
            server, [case for case in typed if "thoughts" in case], lambda case: case["thoughts"]
        )
        tables.row(*labels, "typed", *_measure(server, typed))
        _store(server, errors, lambda case: (case["error"], case["answer"]))
        of_errors.append((*labels, *_measure_errors(server, errors)))
    tables.start(
        "Pasted errors",
        "Ranking | Others on like subjects | Met again elsewhere | Others, told of anything",
    )
    for row in of_errors:
        tables.row(*row)


def _store(server, cases, texts):
    for case in cases:
        problem, answer = texts(case)
        report = {"problem": problem, "answer": answer, "conversationId": secrets.token_hex(8)}
        case["id"] = _call(server, "record_finding", **report)["sessionId"]
    uvloop.run(asking.settle(server))


def _measure(server, cases):
    solved = [case for case in cases if "thoughts" in case]
    columns = [[case["id"] in _prompt(server, case[field]) for case in solved] for field in ASKINGS]
    for field in ("unrelated", "everyday"):
        contexts = [_prompt(server, case[field]) for case in cases if field in case]
        columns += [list(map(_names_a_session, contexts)), list(map(bool, contexts))]
    asked = itertools.product(solved, ASKINGS)
    columns.append([case["id"] in str(_call(server, "recall", query=case[f])) for case, f in asked])
    return map(_count, columns)


def _measure_errors(server, cases):
    sure = 'Session: {{"sessionId":"{id}"'
    return (
        _count([sure.format(**case) in _prompt(server, case["elsewhere"]) for case in cases]),
        _count([_names_a_session(_prompt(server, case["other_elsewhere"])) for case in cases]),
    )


def _prompt(server, prompt):
    return Chat(server, server.first_token, session_id=secrets.token_hex(8)).prompt(prompt)


def _call(server, tool, **arguments):
    message = raw.message("tools/call", name=tool, arguments=arguments)
    return raw.post(server, server.first_token, message).json()["result"]["structuredContent"]


def _names_a_session(context):
    return '{"sessionId"' in context


def _count(column):
    return f"{sum(column)} of {len(column)}"
