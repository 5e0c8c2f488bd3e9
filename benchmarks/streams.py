"""What idle streams and the bridge cost."""

import contextlib
import json
import resource
import socket
import statistics
import subprocess
import time

import psutil

from benchmarks import tables
from tests.harness import databases, raw, servers
from thoughtline.core import links

CONNECTIONS = (
    "SELECT count(*) FROM pg_stat_activity"
    " WHERE application_name = 'thoughtline' AND datname = current_database()"
)


def request(token, method, path, body=None, **headers):
    content = json.dumps(body) if body else ""
    fields = {
        "Host": "localhost",
        "Authorization": f"Bearer {token}",
        "Content-Type": "application/json",
        "Content-Length": len(content),
        **{name.replace("_", "-"): value for name, value in headers.items()},
    }
    head = "".join(f"{name}: {value}\r\n" for name, value in fields.items())
    return f"{method} {path} HTTP/1.1\r\n{head}\r\n{content}".encode()


def modern_request(token, body, **headers):
    routing = {"MCP_Protocol_Version": raw.MODERN, "Mcp_Method": body["method"]}
    return request(token, "POST", "/mcp", body, **routing, **headers)


def exchange(client, sent, ending):
    client.sendall(sent)
    received = b""
    while ending not in received:
        part = client.recv(65_536)
        assert part, received
        received += part
    return received


def open_sse(token):
    return request(token, "GET", "/sse"), b"event: endpoint"


def open_listen(token):
    wanted = {"resourceSubscriptions": [links.knowledge_uri()]}
    body = raw.modern("subscriptions/listen", notifications=wanted)
    return modern_request(token, body), b"acknowledged"


def idle_streams(database, opening, count):
    """Megabytes and database connections that `count` streams add to a worker that has had one."""
    with (
        servers.Server(database.create(), max_streams=0) as server,
        contextlib.ExitStack() as clients,
    ):

        def open_one():
            client = clients.enter_context(socket.create_connection(("127.0.0.1", server.port), 30))
            exchange(client, *opening(server.first_token))

        def usage():
            # Long enough for the background checks of tokens to have run.
            time.sleep(3)
            memory = psutil.Process(server.process.pid).memory_info().rss / 1e6
            return memory, databases.query(server.database_url, CONNECTIONS)[0][0]

        open_one()
        before = usage()
        for _ in range(count):
            open_one()
        return before, usage()


def bridge_latency(database, calls):
    """Median milliseconds for a thought, sent directly and through the bridge by turns."""
    with (
        servers.Server(database.create()) as server,
        socket.create_connection(("127.0.0.1", server.port), 30) as client,
        subprocess.Popen(
            [*servers.COMMAND, "bridge", server.url],
            env=servers.environment(token=server.first_token),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        ) as bridge,
    ):
        token = server.first_token

        def direct(body):
            sent = modern_request(token, body, Mcp_Name="sequentialthinking")
            return exchange(client, sent, b'"isError"')

        def bridged(body):
            bridge.stdin.write(json.dumps(body).encode() + b"\n")
            bridge.stdin.flush()
            return bridge.stdout.readline()

        times = {direct: [], bridged: []}
        for call in range(2 * calls):
            way = bridged if call % 2 else direct
            arguments = raw.thought(f"Request {call} waits on the lock.", call % 7 + 1)
            body = raw.modern("tools/call", call, name="sequentialthinking", arguments=arguments)
            began = time.perf_counter()
            reply = way(body)
            times[way].append((time.perf_counter() - began) * 1000)
            assert b'"isError":false' in reply, reply
        return [statistics.median(each) for each in times.values()]


def run(postgres, *, count):
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, count + 200), hard))
    tables.start(
        f"{count:,} idle streams on one worker",
        "Kind | Memory before | Added | Database connections before | after",
    )
    for kind, opening in {"SSE": open_sse, "`subscriptions/listen`": open_listen}.items():
        (memory, held), (grown, now_held) = idle_streams(postgres, opening, count)
        tables.row(kind, f"{memory:.0f} MB", f"{grown - memory:.0f} MB", held, now_held)
    direct, bridged = bridge_latency(postgres, count)
    tables.start(f"The bridge, median of {count:,} thoughts", "Direct | Bridged | Added")
    tables.row(*map(tables.ms, (direct, bridged, bridged - direct)))
