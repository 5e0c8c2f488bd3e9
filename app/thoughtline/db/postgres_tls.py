"""Turns what a Postgres URL asks for safety, in any driver's words, into what asyncpg enforces.

What asyncpg lacks is replaced by verifying the server, or is refused before any password is sent.
"""

import contextlib
import re
import ssl
from pathlib import Path

from thoughtline.errors import InvalidSetting

_MODES = ["disable", "allow", "prefer", "require", "verify-ca", "verify-full"]
"""From the weakest to the strongest."""
_ENCRYPTING = _MODES[3:]
_SSLMODE = {mode: mode for mode in _MODES} | {"no-verify": "require"}
_SWITCH = {"true": "require", "1": "require", "false": "disable", "0": "disable"}
_STANDING_IN = {"disable": "disable", "prefer": "disable", "require": "verify-full"}
# For each value of an option, the weakest sslmode that gives what it asks for.
_ASKS = {
    "sslmode": _SSLMODE,
    "ssl": _SSLMODE | _SWITCH,
    "requiressl": _SWITCH,
    "sslaccept": {"strict": "verify-full", "accept_invalid_certs": "disable"},
    "channel_binding": _STANDING_IN,
    "gssencmode": _STANDING_IN,
}
_FOR_ASYNCPG = {
    *("sslmode", "sslrootcert", "sslcert", "sslkey", "sslpassword", "sslcrl", "sslnegotiation"),
    *("ssl_min_protocol_version", "ssl_max_protocol_version", "gsslib"),
}
# The server would refuse these too, but only after the login that they were meant to protect.
_ABOUT_SAFETY = re.compile(r"ssl|tls|^(?:gss|require|channel|hostaddr)")
_DEFAULT_FILES = {
    "sslrootcert": "root.crt",
    "sslcrl": "root.crl",
    "sslcert": "postgresql.crt",
    "sslkey": "postgresql.key",
}


def settle(
    options: dict[str, str], defaults: dict[str, str], *, is_jdbc: bool
) -> ssl.SSLContext | None:
    """Leaves in `options` what asyncpg reads. `defaults` come from the environment.

    Returns a context where asyncpg could not make the right one.
    """
    is_pinned = _take_prismas_certificate(options, defaults)
    asked = _take_asks(options, defaults, is_jdbc=is_jdbc)
    for name in options.keys() - _FOR_ASYNCPG:
        if _ABOUT_SAFETY.search(name):
            raise invalid(
                f"the option {name}, which the driver cannot honour. Correct or remove it. "
                "To rule out a false server, use sslmode=verify-full."
            )
    is_full = asked == "verify-full"
    if is_full and "sslrootcert" not in options | _default_files():
        options["sslrootcert"] = "system"
    if options.get("sslrootcert") == "system":
        if not is_full and options.get("sslmode", "verify-full") != "verify-full":
            raise invalid(
                "sslrootcert=system with a weak sslmode, which would accept anyone's certificate. "
                "Use sslmode=verify-full&sslrootcert=system."
            )
        options["sslmode"] = "verify-full"
    elif _MODES.index(asked) > _MODES.index(options.get("sslmode", "prefer")):
        options["sslmode"] = asked
    needs_ours = is_pinned or options.get("sslrootcert") == "system"
    return _context(options, is_pinned) if needs_ours and options["sslmode"] != "disable" else None


def _take_prismas_certificate(options: dict[str, str], defaults: dict[str, str]) -> bool:
    """Prisma's `sslcert` is the server's. For libpq it is the client's, and so comes with a key."""
    if "sslcert" not in options or options.keys() & {"sslkey", "sslrootcert"}:
        return False
    try:
        holds_key = b"PRIVATE KEY" in Path(options["sslcert"]).read_bytes()
    except OSError as error:
        raise invalid(f"an sslcert that cannot be read: {error.strerror}.") from None
    if holds_key or ("sslkey" in defaults | _default_files() and "sslaccept" not in options):
        return False
    certificate = options.pop("sslcert")
    if is_trusted := options.get("sslaccept", "").lower() != "accept_invalid_certs":
        options["sslrootcert"] = certificate
    return is_trusted


def _take_asks(options: dict[str, str], defaults: dict[str, str], *, is_jdbc: bool) -> str:
    """Returns the weakest mode that satisfies every option but `sslmode` itself."""
    asks: dict[str, str] = {}
    if options.get("sslmode", "").lower() != "disable":
        # asyncpg reads neither file in a weaker mode.
        asks |= dict.fromkeys(options.keys() & {"sslrootcert", "sslcrl"}, "verify-ca")
    factory = options.pop("sslfactory", "")
    if "ssl" in options and "sslmode" not in options:
        mode = _asked_by("ssl", options["ssl"])
        if mode not in _ENCRYPTING:
            options["sslmode"] = mode
        elif is_jdbc and not factory.endswith(".NonValidatingFactory"):
            asks["ssl=true"] = "verify-full"
    if factory and not factory.endswith((".NonValidatingFactory", ".LibPQFactory")):
        asks["sslfactory"] = "verify-full"
    options |= defaults | options
    asks |= {name: _asked_by(name, options.pop(name)) for name in _ASKS if name in options}
    if mode := asks.pop("sslmode", ""):
        options["sslmode"] = mode
    name, asked = max(asks.items(), key=lambda ask: _MODES.index(ask[1]), default=("", "disable"))
    if mode == "disable" and asked in _ENCRYPTING:
        raise invalid(f"{name}, which needs TLS, and also turns TLS off. Remove one of the two.")
    return asked


def _asked_by(name: str, value: str) -> str:
    allowed = _ASKS[name]
    if mode := allowed.get(value.lower()) or allowed.get(value.lower().replace("_", "-")):
        return mode
    raise invalid(f"a bad {name}: it must be one of {', '.join(allowed)}.")


def _default_files() -> dict[str, str]:
    """Those of libpq's usual files that are there."""
    # A service may have no home folder, or one that it cannot read.
    with contextlib.suppress(RuntimeError, OSError):
        paths = {name: Path.home() / ".postgresql" / file for name, file in _DEFAULT_FILES.items()}
        return {name: str(path) for name, path in paths.items() if path.exists()}
    return {}


def _context(options: dict[str, str], is_pinned: bool) -> ssl.SSLContext:
    """asyncpg ignores all other TLS options beside a context."""
    given = _default_files() | options
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.set_alpn_protocols(["postgresql"])
    context.check_hostname = given["sslmode"] == "verify-full"
    try:
        if is_pinned:
            # The file may hold the server's own certificate, without its authority's.
            context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
            context.load_verify_locations(given["sslrootcert"])
        else:
            context.load_default_certs()
        if certificate := given.get("sslcert"):
            context.load_cert_chain(certificate, given.get("sslkey"), given.get("sslpassword", ""))
        if revoked := given.get("sslcrl"):
            context.load_verify_locations(revoked)
            context.verify_flags |= ssl.VERIFY_CRL_CHECK_CHAIN
        if lowest := given.get("ssl_min_protocol_version"):
            context.minimum_version = ssl.TLSVersion[lowest.replace(".", "_")]
        if highest := given.get("ssl_max_protocol_version"):
            context.maximum_version = ssl.TLSVersion[highest.replace(".", "_")]
    except OSError as error:
        raise invalid(f"an sslcert, sslkey or sslcrl that cannot be used: {error}.") from None
    except KeyError:
        raise invalid("an unknown TLS version. Use TLSv1.2 or TLSv1.3.") from None
    return context


def invalid(fault: str) -> InvalidSetting:
    return InvalidSetting(f"THOUGHTLINE_DATABASE_URL has {fault}")
