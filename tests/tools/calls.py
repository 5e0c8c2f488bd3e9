"""Short forms of the calls that most tests make."""

import asyncio
import json


def thought(text, number=1, total=9, more=True, **extra):
    counters = {"thoughtNumber": number, "totalThoughts": total, "nextThoughtNeeded": more}
    return {"thought": text, **counters, **extra}


def think(member, *arguments, **extra):
    return member.call("sequentialthinking", **thought(*arguments, **extra))


def chain(member, *texts, **extra):
    """Thoughts numbered from 1. Returns the last reply."""
    for number, text in enumerate(texts, 1):
        reply = think(member, text, number, **extra)
    return reply


def solve(member, *texts, **last):
    """A chain that ends, with only the four required arguments. Returns its session's id."""
    for number, text in enumerate(texts[:-1], 1):
        think(member, text, number)
    return think(member, texts[-1], len(texts), more=False, **last)["sessionId"]


def record(member, problem, answer, **extra):
    return member.call("record_finding", problem=problem, answer=answer, **extra)


def recalled(member, query):
    """The sure matches."""
    return member.call("recall", query=query)["related"]


def told(reply):
    """The ids of the sessions that recall named, the sure ones first."""
    entries = [*reply.get("related", ()), *reply.get("maybeRelated", ())]
    return [entry.get("sessionId") or entry["session_id"] for entry in entries]


def brief(member, session, **extra):
    arguments = {"sessionId": session, "readOnly": True} | extra
    return member.call("sequentialthinking_resume", **arguments)["brief"]


def reopen(member, session, reason):
    expected = version(member, session)
    member.call("reopen_session", session_id=session, reason=reason, expected_version=expected)


def branch(member, name, **extra):
    return member.call("sequentialthinking_branch", branchName=name, **extra)


def merge(member, name, **extra):
    return member.call("sequentialthinking_merge", branchName=name, **extra)


def create(member, title="Nightly report is slow", **extra):
    return member.call("create_session", title=title, **extra)["session_id"]


def add(member, session, content, kind="note", **extra):
    return member.call("add_step", session_id=session, content=content, kind=kind, **extra)


def note(*arguments, **extra):
    return add(*arguments, **extra)["step_id"]


def version(member, session):
    return member.call("read_session", session_id=session, limit=1)["version"]


def finalize(member, session, **completion):
    expected = version(member, session)
    return member.call(
        "finalize_session", session_id=session, completion=completion, expected_version=expected
    )


def pages(member, tool, **arguments):
    cursor = {}
    while True:
        page = member.call(tool, **arguments | cursor)
        yield page
        if page["cursor"] is None:
            return
        cursor = {"cursor": page["cursor"]}


def steps(member, session, **filters):
    wanted = {"view": "steps", "limit": 100, "max_chars": 50_000} | filters
    return [
        s for p in pages(member, "read_session", session_id=session, **wanted) for s in p["steps"]
    ]


def contents(member, session, **filters):
    return [step["content"] for step in steps(member, session, **filters)]


def search(member, query="", **filters):
    return member.call("search_thoughts", query=query, **filters)["thoughts"]


def resource(member, uri):
    content = member.run(lambda client: client.read_resource(uri, cache_mode="bypass")).contents[0]
    return json.loads(content.text) if content.mime_type == "application/json" else content.text


def exported(member, session, format="json"):
    saved = member.call("export_session", session_id=session, format=format)
    return member.run(lambda client: client.read_resource(saved["uri"])).contents[0].text


def at_once(*calls):
    """Each call is a member, a tool and its arguments. Returns their raw results."""

    async def gather(_):
        return await asyncio.gather(*(m.client.call_tool(tool, args) for m, tool, args in calls))

    return calls[0][0].run(gather)


def texts(result):
    return [block.text for block in result.content if block.type == "text"]


def warned(reply):
    return " ".join(reply.get("warnings", []))


def update(member, session, **changes):
    return member.call("update_session", session_id=session, **changes)
