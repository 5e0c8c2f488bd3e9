"""`thoughtline hook`: relays a coding agent's event to the server, and prints the answer.

It runs at every prompt and after commands, so it imports as little and as late as it can.
"""

import json
import os
import sys
import threading

from thoughtline.clients import credentials, hook_events, repository

CLIENTS = ("claude-code", "codex", "gemini")
# The rest of the two seconds is for Python to start and end.
PATIENCE_SECONDS = 1.7
NO_ANSWER = b"{}"
COMPLAINT = "thoughtline hook did nothing"


def main(arguments: list[str]) -> None:
    """Always prints a JSON object and succeeds, since a client takes status 2 as a veto."""
    outcomes: list[bytes | Exception] = []

    def relay() -> None:
        try:
            outcomes.append(_answer(arguments))
        except Exception as error:
            outcomes.append(error)

    # A socket's timeout bounds neither a name lookup, a trickling answer nor an open stdin.
    worker = threading.Thread(target=relay, daemon=True)
    worker.start()
    worker.join(PATIENCE_SECONDS)
    outcome = outcomes[0] if outcomes else TimeoutError("no answer came in time.")
    if isinstance(outcome, Exception):
        print(f"{COMPLAINT}: {outcome}", file=sys.stderr, flush=True)
        outcome = NO_ANSWER
    sys.stdout.buffer.write(outcome + b"\n")
    sys.stdout.flush()


def _answer(arguments: list[str]) -> bytes:
    options = {f"--no-{moment}": moment for moment in hook_events.OPTIONAL}
    left_out = [options[each] for each in arguments if each in options]
    match [each for each in arguments if each not in options]:
        case [client] if client in CLIENTS:
            given = None
        case [client, "--url", given] | ["--url", given, client] if client in CLIENTS:
            pass
        case [client, option] if client in CLIENTS and option.startswith("--url="):
            given = option.removeprefix("--url=")
        case _:
            raise ValueError(f"the usage is `thoughtline hook {'|'.join(CLIENTS)} [--url URL]`.")
    # Python aborts at exit if another thread is still reading the buffered sys.stdin.
    with open(0, "rb", buffering=0, closefd=False) as stdin:
        event = _object(stdin.readall(), "the event")
    if (sent := hook_events.needed(client, event, left_out)) is None:
        return NO_ANSWER
    from thoughtline.clients import hook_request

    # Gemini passes on a variable that is not set as an empty one, which OpenSSL would obey.
    if not os.environ.get("SSL_CERT_FILE"):
        os.environ.pop("SSL_CERT_FILE", None)
    url, token = credentials.find(client, given)
    if not (url and token):
        raise ValueError(f"set {'THOUGHTLINE_TOKEN' if url else 'THOUGHTLINE_URL'}, or log in.")
    body = json.dumps(sent, ensure_ascii=False).encode(errors="replace")
    answer = hook_request.send(client, body, url, token, repository.name(event.get("cwd")))
    # In ASCII, because PowerShell may pass it on in the console's code page.
    return json.dumps(hook_events.completed(client, event, _object(answer, "the answer"))).encode()


def _object(text: bytes, what: str) -> dict[str, object]:
    try:
        value = json.loads(text)
    except ValueError:
        value = None
    if not isinstance(value, dict):
        raise ValueError(f"{what} is not a JSON object.")
    return value
