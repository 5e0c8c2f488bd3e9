"""JSON-RPC messages as bytes, before the SDK parses them. The server and the bridge share this."""

import array
import asyncio
import itertools
import json
import re
import sys
import threading
from collections.abc import AsyncIterator

from thoughtline.errors import LimitExceeded, ThoughtlineError
from thoughtline.models import MAX_JSON_DEPTH, MAX_REQUEST_BYTES

SERVER_ERROR = -32000
# The message, its params and their arguments do not count against the caller's own nesting.
_MAX_DEPTH = MAX_JSON_DEPTH + 3
_CHUNK = 2**16

_ANY_SURROGATE = re.compile(rb"\\u[dD][89a-fA-F]")
_LONE_SURROGATE = re.compile(
    rb"\\u[dD](?:[89abAB][0-9a-fA-F]{2}(?!\\u[dD][c-fC-F])"
    rb"|(?<!\\u[dD][89abAB][0-9a-fA-F]{2}\\u[dD])[c-fC-F][0-9a-fA-F]{2})"
)
_NOT_STRUCTURE = bytes(set(range(256)) - set(b'"[]{}'))
_AS_STEPS = bytes.maketrans(b"[{]}", b"\x01\x01\xff\xff")


def checked(body: bytes) -> bytes:
    """`body` as the SDK can parse it. Raises `LimitExceeded`."""
    check_size(len(body))
    if body.count(b"{") + body.count(b"[") > _MAX_DEPTH and _is_too_deep(body):
        raise LimitExceeded(f"JSON may be nested {MAX_JSON_DEPTH} levels deep. Flatten the value.")
    return _without_lone_surrogates(body) if _ANY_SURROGATE.search(body) else body


def check_size(size: int) -> None:
    if size > MAX_REQUEST_BYTES:
        raise RequestTooLarge(
            f"a request may be {MAX_REQUEST_BYTES // 2**20} MiB long. Send it in smaller parts."
        )


class RequestTooLarge(LimitExceeded):
    pass


def error_reply(error: ThoughtlineError, request_id: str | int | None = None) -> bytes:
    """Clients show the message of a JSON-RPC error, whatever the HTTP status that it came with."""
    fault = {"code": SERVER_ERROR, "message": str(error)}
    return json.dumps({"jsonrpc": "2.0", "id": request_id, "error": fault}).encode()


def _without_lone_surrogates(body: bytes) -> bytes:
    """The SDK's parser refuses them. As NUL they reach the tools, which replace it and warn."""
    # Spelled so, an escaped backslash cannot be taken for the start of the next escape.
    return _LONE_SURROGATE.sub(rb"\\u0000", body.replace(b"\\\\", b"\\u005c"))


def _is_too_deep(body: bytes) -> bool:
    unescaped = body.replace(b"\\\\", b"").replace(b'\\"', b"")
    structure = unescaped.translate(_AS_STEPS, _NOT_STRUCTURE).replace(b'""', b"")
    depth, in_string = 0, 0
    for start in range(0, len(structure), _CHUNK):
        parts = structure[start : start + _CHUNK].split(b'"')
        steps = array.array("b", b"".join(parts[in_string::2]))
        if max(itertools.accumulate(steps, initial=depth)) > _MAX_DEPTH:
            return True
        depth += sum(steps)
        in_string = (in_string + len(parts) - 1) % 2
    return False


async def stdin_lines() -> AsyncIterator[bytes]:
    """Read by a daemon thread: that works for any stdin on any system, and never delays exit."""
    loop = asyncio.get_running_loop()
    lines: asyncio.Queue[bytes] = asyncio.Queue()

    def read() -> None:
        with open(sys.stdin.fileno(), "rb", closefd=False) as stdin:
            for line in itertools.chain(stdin, [b""]):
                if not loop.is_closed():
                    loop.call_soon_threadsafe(lines.put_nowait, line)

    threading.Thread(target=read, daemon=True).start()
    while line := await lines.get():
        if line := line.removeprefix(b"\xef\xbb\xbf").strip():
            yield line


def write_line(message: bytes) -> None:
    sys.stdout.buffer.write(message + b"\n")
    sys.stdout.buffer.flush()
