"""Opens connections to Postgres, directly or through a pooler, and says why one cannot be had."""

import asyncio
import re
import socket
import ssl

import asyncpg

from thoughtline.db.postgres_tx import Driver
from thoughtline.db.postgres_url import Address
from thoughtline.errors import InvalidSetting, StorageBusy, StorageUnavailable, ThoughtlineError

DRIVER_ERRORS = (
    OSError,
    asyncpg.PostgresError,
    asyncpg.InterfaceError,
    asyncpg.InternalClientError,
)

_URL = "THOUGHTLINE_DATABASE_URL"
_TLS_FILES = "sslrootcert, sslcert, sslkey and sslcrl"


class NoRoom(StorageBusy):
    """Postgres or its pooler is up, and allows no further connection."""

    def __init__(self) -> None:
        super().__init__("the database allows no more connections. Retry in a moment.")


class Connector:
    def __init__(self, address: Address, statement_seconds: float | None) -> None:
        self._address, self._statement_seconds = address, statement_seconds
        self.has_connected = asyncio.Event()
        self.has_pooler = address.has_pooler
        """Whether each transaction may run on another connection. The first connection tells."""

    async def connect(self) -> Driver:
        try:
            driver = await self._set_up()
        except (ValueError, *DRIVER_ERRORS) as error:
            raise self._explained(error) from error
        encoding = driver.get_settings().server_encoding
        if encoding != "UTF8" and not self.has_connected.is_set():
            self._address.caveats.append(
                f"the database's encoding is {encoding}, so it may refuse some text. "
                "Move to a UTF8 database with `thoughtline backup` and `restore`."
            )
        self.has_connected.set()
        return driver

    async def _set_up(self) -> Driver:
        has_pooler = self.has_pooler
        driver: Driver = await asyncpg.connect(
            self._address.dsn,
            host=self._address.hosts or None,
            port=self._address.ports,
            ssl=self._address.tls,
            timeout=self._address.connect_seconds,
            command_timeout=self._statement_seconds,
            # A named statement would stay behind on one of the pooler's connections.
            statement_cache_size=0 if has_pooler else 100,
        )
        try:
            if has_pooler is None:
                has_pooler = self.has_pooler = await _is_relayed(driver)
                if has_pooler:
                    driver.terminate()
                    return await self._set_up()
            self._set_socket_options(driver)
            await self._choose_schema(driver)
        except BaseException:
            driver.terminate()
            raise
        return driver

    def _set_socket_options(self, driver: Driver) -> None:
        held = driver._transport.get_extra_info("socket")  # type: ignore[attr-defined]
        if held.family in (socket.AF_INET, socket.AF_INET6):
            for option in self._address.socket_options:
                held.setsockopt(*option)

    async def _choose_schema(self, driver: Driver) -> None:
        if not (schema := self._address.schema):
            return
        quoted = '"' + schema.replace('"', '""') + '"'
        if not self.has_pooler:
            await driver.execute(f"SET search_path = {quoted}")
        current, role = await driver.fetchrow(_SCHEMA_AND_ROLE) or (None, None)
        if current != schema:
            pooled = (
                " A pooler cannot pass the choice on, so also run "
                f"`ALTER ROLE {role} SET search_path = {quoted}`, and have the pooler reconnect."
            )
            raise ValueError(
                f"the schema {quoted} is missing or out of reach. If need be, run "
                f"`CREATE SCHEMA IF NOT EXISTS {quoted}; "
                f"GRANT USAGE, CREATE ON SCHEMA {quoted} TO {role}`."
                + (pooled if self.has_pooler else "")
            )

    def _explained(self, error: Exception) -> ThoughtlineError:
        if isinstance(error, asyncpg.TooManyConnectionsError) or _POOLER_IS_FULL in str(error):
            return NoRoom()
        # The operator reads a failure at start-up. Callers read later ones, and get no address.
        if self.has_connected.is_set():
            return unavailable("cannot connect to the database")
        cause = str(error).partition("\n")[0].rstrip(".") or "no answer"
        if fault := _fault_of_the_url(error, cause):
            return InvalidSetting(f"{_URL} is not usable: {fault}.")
        failure = f"cannot connect to {self._address.name}: {cause}"
        advice = _advice(error, cause)
        return StorageUnavailable(f"{failure}. {advice}") if advice else unavailable(failure)


_SCHEMA_AND_ROLE = "SELECT current_schema(), quote_ident(current_user)"
# PgBouncer has one SQLSTATE for all of its refusals, so only their words tell them apart.
_POOLER_IS_FULL = "no more connections allowed"
_POOLER_REFUSES_LOGIN = re.compile("authentication failed|password|no such|does not exist")


async def _is_relayed(driver: Driver) -> bool:
    """A pooler greets its clients with a process id of its own making."""
    # Without arguments the statement is not prepared, and so is safe either way.
    status = await driver.execute(f"SELECT WHERE pg_backend_pid() = {driver.get_server_pid()}")
    return status == "SELECT 0"


def _fault_of_the_url(error: Exception, cause: str) -> str | None:
    if "unsupported startup param" in cause:
        return f"{cause}. The pooler does not pass it on, so remove it, or set it with ALTER ROLE"
    if isinstance(error, asyncpg.UndefinedObjectError):
        return f"{cause}. Neither Thoughtline nor the server takes that option, so remove it"
    if "root certificate file" in cause:
        return f"{cause}. Add sslrootcert=system, or sslrootcert= and your provider's file"
    if isinstance(error, asyncpg.InvalidParameterValueError):
        return cause
    return cause if isinstance(error, ValueError) and not isinstance(error, OSError) else None


def _advice(error: Exception, cause: str) -> str | None:
    """For the failures that a retry cannot mend."""
    match error:
        case ssl.SSLCertVerificationError():
            return "Use the host name on the certificate, and your provider's file as sslrootcert."
        case ssl.SSLError():
            return f"Check {_TLS_FILES} in {_URL}."
        case PermissionError(filename=str()):
            return "The driver looks for certificates under HOME, so set that to a readable folder."
        case FileNotFoundError() | PermissionError() | IsADirectoryError():
            return f"Check the paths in {_URL}: a socket's folder, {_TLS_FILES}."
        case ConnectionError() if "rejected SSL upgrade" in cause:
            return f"The server has no TLS, which {_URL} requires."
        case asyncpg.InvalidAuthorizationSpecificationError():
            return f"Check the user, password and sslmode in {_URL}."
        case asyncpg.ProtocolViolationError() if _POOLER_REFUSES_LOGIN.search(cause):
            return f"Check the user, password and database name in {_URL}."
        case asyncpg.InvalidCatalogNameError():
            return f"Create it, or correct its name in {_URL}."
        case asyncpg.InsufficientPrivilegeError():
            return "Grant the role that privilege."
    return None


def unavailable(cause: str) -> StorageUnavailable:
    return StorageUnavailable(f"{cause}. Retry in a few seconds.")
