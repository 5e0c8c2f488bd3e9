"""Reads a Postgres URL as a provider prints it, whether for libpq, Prisma, Node or JDBC."""

import configparser
import contextlib
import os
import re
import socket
import ssl
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import SplitResult, unquote, unquote_plus, urlencode, urlsplit

from thoughtline.db import postgres_tls
from thoughtline.db.postgres_tls import invalid

DEFAULT_PORT = "5432"
CONNECT_SECONDS = 3

_SWITCHES = {"true": True, "1": True, "false": False, "0": False}
# Each option's socket option, where the operating system has one.
_TCP_OPTIONS = {
    "keepalives_idle": "TCP_KEEPIDLE",
    "keepalives_interval": "TCP_KEEPINTVL",
    "keepalives_count": "TCP_KEEPCNT",
    "tcp_user_timeout": "TCP_USER_TIMEOUT",
}
# Other drivers' names, in lower case like every option's.
_ALIASES = {
    "applicationname": "application_name",
    "channelbinding": "channel_binding",
    "connecttimeout": "connect_timeout",
    "currentschema": "schema",
    "database": "dbname",
    "tcpkeepalive": "keepalives",
}
# These tune other drivers. asyncpg would send them to the server, which would refuse them.
_FOR_OTHER_DRIVERS = (
    "fallback_application_name",
    "load_balance_hosts",
    "logintimeout",
    "max_connection_lifetime",
    "max_idle_connection_lifetime",
    "pool_timeout",
    "prepared_statement_cache_size",
    "preparethreshold",
    "socket_timeout",
    "sockettimeout",
    "sslcompression",
    "sslsni",
    "statement_cache_size",
    "supa",
    "uselibpqcompat",
    "workaround",
)
# libpq also takes these from variables such as PGSSLMODE. asyncpg would miss or misread some.
_FROM_THE_ENVIRONMENT = (
    *("host", "port", "service", "channel_binding", "gssencmode", "require_auth", "requirepeer"),
    *("requiressl", "sslmode", "sslrootcert", "sslcert", "sslkey", "sslcrl", "sslcrldir"),
    *("ssl_min_protocol_version", "ssl_max_protocol_version"),
)
_NEVER_EMPTY = ("ssl", "sslmode", "sslaccept", "channel_binding", "gssencmode")
_STRAY_PASSWORD = re.compile("@.*[:/]|password=|^#", re.IGNORECASE)
_OPTION = re.compile(r"([\w.-]+)=(.*)", re.DOTALL)
_SWALLOWED_OPTION = re.compile(r"[?;#]\w+=")
_HOST_AND_PORT = re.compile(r"(?:\[(.*)\]|([^:]*))(?::([0-9]*))?")

# With one colon it may be a user and a password.
_NO_HOST = re.compile(r"[^/:]*:[^:]*")
_BAD_ADDRESS = (
    "a bad host or port. Write it as postgresql://user:password@host:5432/name, "
    "and percent-encode the password."
)


@dataclass(frozen=True, kw_only=True)
class Address:
    name: str
    """For messages. It holds no password."""
    hosts: list[str]
    """Empty for the usual sockets of this machine."""
    ports: list[int]
    dsn: str
    """A URL with the other options that asyncpg reads, and settings for the server."""
    tls: ssl.SSLContext | None
    connect_seconds: int
    socket_options: list[tuple[int, int, int]]
    schema: str | None
    has_pooler: bool | None
    """None if the URL does not say."""
    most_connections: int | None
    caveats: list[str]
    """The first connection may add to them."""


def parse(url: str) -> Address:
    is_jdbc = url.startswith("jdbc:")
    parts = _split("postgresql://" + url.partition("://")[2])
    given = _before_the_query(parts) | _query(parts.query, is_jdbc=is_jdbc)
    variables = {name: f"PG{name.replace('_', '').upper()}" for name in _FROM_THE_ENVIRONMENT}
    defaults = _filled({name: os.environ.get(each, "") for name, each in variables.items()})
    defaults["application_name"] = "thoughtline"
    # Each function below takes out the options that it handles.
    options = _service(given.pop("service", defaults.pop("service", None))) | given
    found: dict[str, Any] = {
        "caveats": _caveats(options),
        "tls": postgres_tls.settle(options, defaults, is_jdbc=is_jdbc),
        "connect_seconds": _number(options, "connect_timeout") or CONNECT_SECONDS,
        "socket_options": _socket_options(options),
        "schema": options.pop("schema", None),
        "has_pooler": _switch(options, "pgbouncer"),
        "most_connections": _number(options, "connection_limit"),
    }
    hosts, ports = _hosts_and_ports(options)
    shown = [f"[{host}]" if ":" in host else host for host in hosts] or ["localhost"]
    place = ",".join(map("{}:{}".format, shown, ports))
    return Address(
        name=f"Postgres at {place}/{options.get('dbname', '')}",
        hosts=hosts,
        ports=ports,
        dsn=f"postgresql://?{urlencode(options)}",
        **found,
    )


def _split(url: str) -> SplitResult:
    """A bare / ? or # in a password ends the host early, and messages would then quote the rest."""
    with contextlib.suppress(ValueError):
        parts = urlsplit(url, allow_fragments=False)
        if "," not in parts.netloc:
            _ = parts.port
        names = [option.partition("=")[0] for option in parts.query.split("&")]
        if not any(map(_STRAY_PASSWORD.search, [parts.path, *names])):
            return parts
    raise invalid(_BAD_ADDRESS)


def _before_the_query(parts: SplitResult) -> dict[str, str]:
    credentials, _, addresses = parts.netloc.rpartition("@")
    user, _, password = credentials.partition(":")
    hosts, ports = zip(*map(_host_and_port, addresses.split(",")), strict=True)
    found = {"user": user, "password": password, "dbname": parts.path.removeprefix("/")}
    found |= {"host": ",".join(hosts), "port": ",".join(ports) if any(ports) else ""}
    return _filled({name: unquote(value) for name, value in found.items()})


def _query(query: str, *, is_jdbc: bool) -> dict[str, str]:
    """Only JDBC takes + for a space. What cannot be read is refused: it may be an sslmode."""
    options, decoded = {}, unquote_plus if is_jdbc else unquote
    for written in filter(None, query.split("&")):
        option = _OPTION.fullmatch(written)
        if not option or _SWALLOWED_OPTION.search(option[2]):
            raise invalid(
                "options that are not written as ?name=value&name=value. In a value, "
                "percent-encode any &, ;, ? or #."
            )
        name = _ALIASES.get(option[1].lower(), option[1].lower())
        if option[2] or name in _NEVER_EMPTY:
            options[name] = decoded(option[2])
    return options


def _service(name: str | None) -> dict[str, str]:
    """The options under that name in libpq's service file. asyncpg would drop some."""
    if name is None:
        return {}
    path = os.environ.get("PGSERVICEFILE") or "~/.pg_service.conf"
    services = configparser.ConfigParser(interpolation=None, strict=False)
    try:
        services.read(Path(path).expanduser(), encoding="utf-8")
        return _filled(dict(services[name]))
    except (KeyError, ValueError, RuntimeError, configparser.Error):
        raise invalid(f"a service that cannot be read from {path}.") from None


def _filled(options: dict[str, str]) -> dict[str, str]:
    return {name: value for name, value in options.items() if value}


def _host_and_port(address: str) -> tuple[str, str]:
    """What has more colons is a bare IPv6 address, or a socket's folder."""
    found = _HOST_AND_PORT.fullmatch(address)
    return (found[1] or found[2] or "", found[3] or "") if found else (address, "")


def _hosts_and_ports(options: dict[str, str]) -> tuple[list[str], list[int]]:
    addresses = list(map(_host_and_port, options.pop("host", "").split(",")))
    listed = options.pop("port", "").split(",")
    listed *= len(addresses) if len(listed) == 1 else 1
    if len(listed) != len(addresses):
        raise invalid("a number of ports that is neither one nor the number of hosts.")
    hosts = [host for host, _ in addresses]
    ports = [own or port or DEFAULT_PORT for (_, own), port in zip(addresses, listed, strict=True)]
    is_usable = all(re.fullmatch("[0-9]{1,5}", port) and int(port) < 2**16 for port in ports)
    if not is_usable or any(map(_NO_HOST.fullmatch, hosts)):
        raise invalid(_BAD_ADDRESS)
    return [host or "localhost" for host in hosts] if any(hosts) else [], list(map(int, ports))


def _caveats(options: dict[str, str]) -> list[str]:
    ignored = [name for name in _FOR_OTHER_DRIVERS if options.pop(name, None)]
    return [
        f"{name} in the database URL is for another driver, and is ignored." for name in ignored
    ]


def _socket_options(options: dict[str, str]) -> list[tuple[int, int, int]]:
    """Keepalives are on unless they are turned off, as in libpq."""
    found = [
        (socket.SOL_SOCKET, socket.SO_KEEPALIVE, int(_switch(options, "keepalives") is not False))
    ]
    for name, constant in _TCP_OPTIONS.items():
        if (value := _number(options, name)) and hasattr(socket, constant):
            found.append((socket.IPPROTO_TCP, getattr(socket, constant), value))
    return found


def _switch(options: dict[str, str], name: str) -> bool | None:
    value = options.pop(name, "").lower()
    if value and value not in _SWITCHES:
        raise invalid(f"a {name} that is not true, false, 1 or 0.")
    return _SWITCHES.get(value)


def _number(options: dict[str, str], name: str) -> int | None:
    value = options.pop(name, "0")
    if not (value.isdecimal() and len(value) < 10):
        raise invalid(f"a {name} that is not a whole number of up to nine digits.")
    return int(value) or None
