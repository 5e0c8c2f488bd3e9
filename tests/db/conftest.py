import contextlib
import select
import socket
import threading
from urllib.parse import urlsplit

import pytest

# Postgres ends each response with a ReadyForQuery message: idle, or in a transaction.
READY = (b"Z\0\0\0\5I", b"Z\0\0\0\5T")


class RoundTrips:
    """A TCP proxy to Postgres that counts its responses."""

    def __init__(self, url):
        self.count = 0
        self.upstream = url
        self._upstream = parts = urlsplit(url)
        self._listener = socket.create_server(("127.0.0.1", 0))
        credentials, at, _ = parts.netloc.rpartition("@")
        netloc = f"{credentials}{at}127.0.0.1:{self._listener.getsockname()[1]}"
        self.url = parts._replace(netloc=netloc, query="sslmode=disable").geturl()
        threading.Thread(target=self._accept, daemon=True).start()

    def close(self):
        with contextlib.suppress(OSError):
            self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                threading.Thread(target=self._relay, args=[client], daemon=True).start()

    def _relay(self, client):
        address = self._upstream.hostname, self._upstream.port or 5432
        with client, socket.create_connection(address) as server:
            while True:
                for source in select.select([client, server], [], [])[0]:
                    if not (data := source.recv(2**16)):
                        return
                    self.count += source is server and data.endswith(READY)
                    (client if source is server else server).sendall(data)


@pytest.fixture
def round_trips(postgres):
    with contextlib.closing(RoundTrips(postgres.create())) as relay:
        yield relay
