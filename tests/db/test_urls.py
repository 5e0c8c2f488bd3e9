"""URLs as providers print them, against a Postgres that insists on TLS but for the harness."""

import asyncio
import shutil
import socket
import subprocess

import pytest

from tests.harness import databases, servers, waiting
from thoughtline.db import postgres_url
from thoughtline.db.postgres_connector import Connector
from thoughtline.errors import InvalidSetting

RULES = """
host all thoughtline 127.0.0.1/32 trust
hostssl all app,plus 127.0.0.1/32 scram-sha-256
hostssl all holder 127.0.0.1/32 cert
"""


def issue(folder, name, *options):
    openssl = shutil.which("openssl") or waiting.missing("openssl")
    key = [
        "-newkey",
        "ec",
        "-pkeyopt",
        "ec_paramgen_curve:P-256",
        "-nodes",
        "-keyout",
        f"{name}.key",
    ]
    command = [openssl, "req", "-x509", *key, "-subj", f"/CN={name}", "-out", f"{name}.crt"]
    subprocess.run([*command, *options], cwd=folder, check=True, capture_output=True)


@pytest.fixture(scope="module")
def secured():
    """A cluster with a certificate for localhost, whose folder has the authority's."""
    cluster = databases.Postgres(
        ssl="on",
        ssl_cert_file="../server.crt",
        ssl_key_file="../server.key",
        ssl_ca_file="../ca.crt",
        hba_file="rules",
    )
    folder = cluster.folder
    (folder / "rules").write_text(RULES)
    (folder / "services").write_text("[bound]\nchannel_binding=require\n")
    signed = ["-CA", "ca.crt", "-CAkey", "ca.key", "-addext", "basicConstraints=CA:FALSE"]
    issue(folder, "ca", "-addext", "keyUsage=keyCertSign")
    issue(folder, "stranger")
    issue(folder, "server", *signed, "-addext", "subjectAltName=DNS:localhost")
    issue(folder, "holder", *signed)
    shutil.chown(folder / "server.key", folder.owner())
    with cluster:
        databases.query(cluster.url, "CREATE ROLE app SUPERUSER LOGIN PASSWORD 'hunter2@x'")
        databases.query(cluster.url, "CREATE ROLE plus SUPERUSER LOGIN PASSWORD 'hunter2+#='")
        databases.query(cluster.url, "CREATE ROLE holder SUPERUSER LOGIN")
        yield cluster


@pytest.fixture
def doctor(secured, monkeypatch):
    """Runs `doctor` on a machine whose system trusts the cluster's authority, unless told."""

    def run(
        options,
        user="app:hunter2%40x",
        host="localhost",
        name="postgres",
        trusts="ca",
        scheme="postgres",
        **variables,
    ):
        for variable, value in variables.items():
            monkeypatch.setenv(variable, value.format(folder=secured.folder))
        monkeypatch.setenv("SSL_CERT_FILE", f"{secured.folder}/{trusts}.crt")
        options = options.format(folder=secured.folder)
        url = f"{scheme}://{user}@{host}:{secured.port}/{name}?{options}"
        # A refused TLS connection may still be closing at the end, so it gets a process of its own.
        done = servers.cli("doctor", database_url=url, check=False)
        assert "hunter2" not in done.stdout + done.stderr
        return done

    return run


@pytest.mark.parametrize(
    "options",
    [
        "sslmode=verify-full&sslrootcert=system",
        "sslrootcert=system&ssl_min_protocol_version=TLSv1.3",
        "sslmode=verify-full&sslrootcert={folder}/ca.crt",
        "sslaccept=strict",
        "sslmode=require&channel_binding=require",
        "sslmode=require&sslrootcert=system&channel_binding=require",
        "gssencmode=require",
        "sslmode=require&sslaccept=strict&sslcert={folder}/ca.crt",
        "sslcert={folder}/server.crt",
        "sslcert={folder}/stranger.crt&sslaccept=accept_invalid_certs",
        "user=plus&password=hunter2+#=",
        "sslmode=no-verify",
        "ssl=true",
        "ssl=require",
        "sslMode=VERIFY-FULL&SSLRootCert=system",
        "ApplicationName=ours&currentSchema=public&connectTimeout=10&tcpKeepAlive=true",
        "sslmode=require&keepalives=1&keepalives_idle=30&connect_timeout=10",
        "schema=public&pgbouncer=true&connection_limit=5",
        "sslmode=require&channel_binding=prefer&gssencmode=disable",
        "options=-c%20work_mem%3D8MB&statement_timeout=9000&application_name=ours",
    ],
)
@pytest.mark.slow
def test_these_options_are_honoured(doctor, options):
    done = doctor(options)
    assert (done.returncode, "note  database" in done.stdout) == (0, False), done.stdout


def test_a_password_may_hold_a_bare_at_sign(doctor):
    assert doctor("", user="app:hunter2@x").returncode == 0


@pytest.mark.parametrize(
    "rest",
    [
        "localhost:{port}/hunter2@localhost/postgres",
        "localhost:{port}?hunter2@localhost/postgres?sslmode=require",
        "localhost:{port}#hunter2@localhost/postgres",
        "app:x@localhost:{port}/hunter2@localhost:{port}",
        "localhost:{port}/postgres;user=app;password=hunter2",
    ],
)
def test_a_password_that_looks_like_an_address_is_not_quoted(secured, command, rest):
    done = command("migrate", database_url="postgres://" + rest.format(port=secured.port))
    assert ("percent-encode" in done.stderr, "hunter2" in done.stderr) == (True, False)


@pytest.mark.parametrize(
    "url",
    [
        "jdbc:postgresql://localhost:{port}/postgres?user=app&password=hunter2@x",
        "postgres://app:hunter2%40x@localhost:{unused}/postgres?port={port}",
        "postgres://app:hunter2%40x@[::1]:{port}/postgres?host=localhost",
        "postgres://absent:wrong@localhost:{port}/absent?user=app&password=hunter2@x&dbname=postgres",
        "postgres://app:hunter2%40x@localhost:{port}/?dbname=postgres",
        "postgres://app:hunter2%40x@/postgres?host=localhost&port={port}",
    ],
)
def test_options_may_say_where_and_who(secured, url):
    url = url.format(port=secured.port, unused=waiting.free_port())
    done = servers.cli("doctor", database_url=url)
    assert f"Postgres at localhost:{secured.port}/postgres answers" in done.stdout


@pytest.mark.parametrize("root", ["system", "{folder}/ca.crt"])
def test_a_client_certificate_is_presented(doctor, root):
    options = f"sslmode=verify-full&sslrootcert={root}"
    assert doctor(options, user="holder").returncode == 1
    options += "&sslcert={folder}/holder.crt&sslkey={folder}/holder.key"
    assert doctor(options, user="holder").returncode == 0


@pytest.mark.parametrize(
    ("options", "note"),
    [
        ("ssl=true&prepareThreshold=0", "preparethreshold in the database URL is for another"),
        ("sslmode=require&supa=base-pooler.x", "supa in the database URL is for another driver"),
    ],
)
def test_an_option_that_is_not_honoured_is_named(doctor, options, note):
    done = doctor(options)
    assert (done.returncode, note in done.stdout) == (0, True)


@pytest.mark.slow
def test_the_server_logs_what_is_not_honoured(secured, start_server):
    server = start_server(secured.create() + "?pool_timeout=5")
    assert "pool_timeout in the database URL is for another driver" in server.log


@pytest.mark.parametrize(
    ("options", "others", "cause"),
    [
        ("sslrootcert=system", {"trusts": "stranger"}, "certificate verify failed"),
        ("sslaccept=strict", {"trusts": "stranger"}, "certificate verify failed"),
        ("sslrootcert=system", {"host": "127.0.0.1"}, "Use the host name on the certificate"),
        ("sslmode=require&sslrootcert=system", {}, "weak sslmode"),
        ("sslmode=verify-full", {}, "Add sslrootcert=system"),
        ("sslmode=verify-full&sslrootcert=gone.crt", {}, "Check the paths"),
        ("sslmode=verify-full&sslrootcert={folder}/rules", {}, "Check sslrootcert"),
        ("sslrootcert=system&sslcert=gone.crt", {}, "an sslcert, sslkey or sslcrl"),
        ("channel_binding=require", {"host": "127.0.0.1"}, "Use the host name on the certificate"),
        ("sslmode=disable&channel_binding=require", {}, "channel_binding, which needs TLS"),
        ("channel_binding=true", {}, "must be one of"),
        ("sslmode=", {}, "must be one of"),
        ("service=absent", {}, "a service that cannot be read"),
        ("sslmode=always", {}, "must be one of"),
        ("ssl=false", {}, "Check the user, password and sslmode"),
        ("", {"user": "app:hunter2"}, "Check the user, password"),
        ("", {"name": "absent"}, "Create it"),
        ("colour=blue", {}, '"colour". Neither Thoughtline nor the server'),
        ("work_mem=lots", {}, 'invalid value for parameter "work_mem"'),
        ("schema=absent", {}, 'CREATE SCHEMA IF NOT EXISTS "absent"'),
        ("pgbouncer=maybe", {}, "pgbouncer that is not true"),
        ("connect_timeout=-1", {}, "connect_timeout that is not a whole number"),
    ],
)
def test_a_url_that_cannot_work_is_explained(doctor, options, others, cause):
    done = doctor(options, **others)
    assert (done.returncode, cause in done.stdout) == (1, True), done.stdout
    assert "that the database is up" not in done.stdout


@pytest.mark.parametrize(
    ("options", "others"),
    [
        ("channelBinding=REQUIRE", {}),
        ("sslmode=require&channel_binding=require", {}),
        ("sslmode=prefer&gssencmode=require", {}),
        ("sslmode=require", {"PGCHANNELBINDING": "require"}),
        ("service=bound", {"PGSERVICEFILE": "{folder}/services"}),
        ("", {"PGSERVICEFILE": "{folder}/services", "PGSERVICE": "bound"}),
        ("", {"PGSSLROOTCERT": "system"}),
        ("sslrootcert={folder}/stranger.crt", {}),
        ("sslmode=require&sslcert={folder}/stranger.crt", {}),
        ("sslmode=require&ssl=verify-full", {}),
        ("ssl=true", {"scheme": "jdbc:postgresql"}),
        ("sslmode=require&sslfactory=org.postgresql.ssl.DefaultJavaSSLFactory", {}),
        ("application_name=a#b&sslrootcert=system", {}),
    ],
)
def test_whoever_asks_to_know_the_server_does_not_reach_a_false_one(doctor, options, others):
    assert "certificate verify failed" in doctor(options, trusts="stranger", **others).stdout


@pytest.mark.parametrize(
    "options",
    [
        "require_auth=scram-sha-256",
        "requirepeer=postgres",
        "sslcrldir=revoked",
        "sslidentity=client.p12",
        "hostaddr=127.0.0.1",
        "ssl-mode=verify-full",
        "sslmode",
        "sslaccept=strcit",
        "application_name=ours;sslmode=verify-full",
        "application_name=ours?sslmode=verify-full",
        "application_name=ours&amp;sslmode=verify-full",
    ],
)
def test_safety_that_cannot_be_had_is_refused_before_connecting(options):
    with pytest.raises(InvalidSetting):
        postgres_url.parse(f"postgresql://app:hunter2@localhost/app?{options}")


@pytest.mark.parametrize(
    ("rest", "place"),
    [
        ("localhost:6543/app?host=::1", "[::1]:6543"),
        ("/app?host=::1,localhost&port=1,2", "[::1]:1,localhost:2"),
        ("[::1]:1,localhost/app", "[::1]:1,localhost:5432"),
        ("[::1]:1,localhost:2/app?port=3", "[::1]:3,localhost:3"),
        ("%2Frun%2Fours/app", "/run/ours:5432"),
    ],
)
def test_hosts_and_ports_are_read_as_libpq_reads_them(rest, place):
    assert postgres_url.parse(f"postgresql://{rest}").name == f"Postgres at {place}/app"


@pytest.mark.parametrize(
    "option", ["ssl=true", "requiressl=1", "sslmode=prefer&channel_binding=require"]
)
def test_asking_for_tls_rules_out_a_connection_in_the_clear(private_postgres, command, option):
    done = command("migrate", database_url=f"{private_postgres.url}?{option}")
    assert "The server has no TLS" in done.stderr


def test_keepalives_reach_the_socket(secured):
    async def chosen(options):
        driver = await Connector(postgres_url.parse(f"{secured.url}?{options}"), None).connect()
        held = driver._transport.get_extra_info("socket")
        is_on = held.getsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE)
        count = held.getsockopt(socket.IPPROTO_TCP, socket.TCP_KEEPCNT)
        await driver.close()
        return bool(is_on), count

    assert asyncio.run(chosen("keepalives_count=4")) == (True, 4)
    assert asyncio.run(chosen("keepalives=0&keepalives_count=5")) == (False, 5)
