"""Settings, from `THOUGHTLINE_*` variables or a `.env` file in the working folder."""

import codecs
import getpass
import re
from pathlib import Path
from typing import Annotated, Any, Literal
from urllib.parse import urlsplit

import platformdirs
from pydantic import BeforeValidator, Field, ValidationError, ValidationInfo, field_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from thoughtline.errors import InvalidSetting

_HOST_AND_PORT = r"(?:[\w.-]+|\[[0-9a-f:.]+\])(?::[0-9]{1,5})?"
_BASE_URL = re.compile(rf"https?://{_HOST_AND_PORT}(?:/[^?#\s]*)?", re.IGNORECASE)
_LOOPBACK = r"(?:localhost|127\.0\.0\.1|\[::1\])(?::[0-9]{1,5})?"
_ISSUER = re.compile(rf"(?:https://{_HOST_AND_PORT}|http://{_LOOPBACK})(?:/[^?#\s]*)?")
_ORIGIN = re.compile(rf"[a-z][a-z0-9+.-]*://{_HOST_AND_PORT}")


def _lowered(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


def _split(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    return [item.rstrip("/") for item in value.lower().replace(",", " ").split()]


def _login_name() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):
        return "operator"


_Lowered = BeforeValidator(_lowered)
_CommaList = Annotated[list[str], NoDecode, BeforeValidator(_split)]


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="THOUGHTLINE_",
        env_file=".env",
        env_ignore_empty=True,
        extra="ignore",
    )

    database_url: str | None = Field(
        None, description="A `postgresql://` or `sqlite:///` URL. Unset: a file in the data folder."
    )
    data_dir: Path = Field(
        default_factory=lambda: platformdirs.user_data_path("thoughtline", appauthor=False),
        description="Where the embedded SQLite file lives.",
    )
    pool_size: int = Field(10, ge=1, description="Postgres connections that one worker may hold.")
    public_url: str | None = Field(
        None, description="The address at which people and clients reach the server."
    )
    host: str = Field("127.0.0.1", description="The address that `serve` listens on.")
    port: int = Field(8000, ge=0, le=65535, description="Its port. 0 picks a free one.")
    workers: int = Field(1, ge=1, le=256, description="How many processes serve requests.")
    allowed_hosts: _CommaList = Field(
        [], description="Further host names to answer to. `*.example.com` and `*` are patterns."
    )
    cors_origins: _CommaList = Field(
        [], description="Origins whose pages may call the MCP routes from a browser, or `*`."
    )
    rate_limit: int = Field(6000, ge=0, description="Calls a minute per token. 0: no limit.")
    max_streams: int = Field(100, ge=0, description="Open streams per token. 0: no limit.")
    metrics_token: str | None = Field(
        None, repr=False, description="The bearer token for `/metrics`. Unset: no metrics."
    )
    oauth: bool = Field(False, description="Let MCP clients sign in through OAuth.")
    oauth_documents: bool = Field(
        True, description="Fetch the metadata of OAuth clients whose id is a URL."
    )
    oidc_issuer: str | None = Field(None, description="An OpenID Connect provider to sign in at.")
    oidc_client_id: str | None = Field(
        None, validate_default=True, description="This server's client id at that provider."
    )
    oidc_client_secret: str | None = Field(None, repr=False, description="Its client secret.")
    oidc_scopes: str = Field("openid email profile", description="What to ask the provider for.")
    oidc_recheck_hours: float = Field(
        168, gt=0, le=8_760, description="How long access lasts after a sign-in at the provider."
    )
    embedding_model: str = Field(
        "Xenova/all-MiniLM-L6-v2",
        description="For search by meaning: a Hugging Face name, a folder, or `none`.",
    )
    log_level: Annotated[Literal["debug", "info", "warning", "error"], _Lowered] = Field(
        "info", description="The least that is logged."
    )
    log_format: Annotated[Literal["auto", "json", "text"], _Lowered] = Field(
        "auto", description="`auto` is text on a terminal, and JSON elsewhere."
    )

    url: str | None = Field(None, description="For commands: a server's `/mcp` address.")
    token: str | None = Field(None, repr=False, description="For commands: the token to send.")
    workspace: str = Field("default", description="For commands without a server: the workspace.")
    member: str = Field(
        default_factory=_login_name, description="For commands without a server: who is acting."
    )

    @field_validator("public_url")
    @classmethod
    def _is_a_base(cls, url: str | None) -> str | None:
        if url is None:
            return None
        url = url.strip().rstrip("/")
        if not _BASE_URL.fullmatch(url):
            raise ValueError("should look like https://example.com or https://example.com/prefix")
        if urlsplit(url).path.endswith("/mcp"):
            raise ValueError("is the address of the whole server, so leave out /mcp")
        return url

    @field_validator("oidc_issuer")
    @classmethod
    def _is_an_issuer(cls, url: str | None) -> str | None:
        url = url and url.strip().removesuffix("/.well-known/openid-configuration")
        if url is not None and not _ISSUER.fullmatch(url):
            raise ValueError(
                "should look like https://login.example.com. Only localhost may be http"
            )
        return url

    @field_validator("oidc_client_id")
    @classmethod
    def _goes_with_an_issuer(cls, client_id: str | None, info: ValidationInfo) -> str | None:
        if bool(client_id) != bool(info.data.get("oidc_issuer")):
            raise ValueError("and THOUGHTLINE_OIDC_ISSUER are needed together")
        return client_id

    @field_validator("allowed_hosts")
    @classmethod
    def _are_names(cls, hosts: list[str]) -> list[str]:
        if any("/" in host for host in hosts):
            raise ValueError("takes names such as example.com, with no https:// and no path")
        return hosts

    @field_validator("cors_origins")
    @classmethod
    def _are_origins(cls, origins: list[str]) -> list[str]:
        if not all(origin == "*" or _ORIGIN.fullmatch(origin) for origin in origins):
            raise ValueError("takes * or whole origins such as https://example.com, with no path")
        return origins

    def base_url(self, port: int | None = None) -> str:
        """The public address, or failing that the one that works on the server's own machine."""
        host = "localhost" if self.host in ("0.0.0.0", "::") else self.host
        host = f"[{host}]" if ":" in host else host
        return self.public_url or f"http://{host}:{port or self.port}"

    @property
    def signs_in(self) -> bool:
        return self.oauth or bool(self.oidc_issuer)

    @property
    def database(self) -> str:
        return self.database_url or f"sqlite:///{self.data_dir / 'thoughtline.db'}"


def load(**flags: Any) -> Settings:
    """Command-line `flags` that are not None override the environment."""
    try:
        given = {name: value for name, value in flags.items() if value is not None}
        return Settings(_env_file_encoding=env_file_encoding(), **given)
    except ValidationError as error:
        fault = error.errors(include_input=False)[0]
        name = str(fault["loc"][0])
        source = f"THOUGHTLINE_{name.upper()}" if flags.get(name) is None else f"--{name}"
        cause = fault["msg"].removeprefix("Value error, ").removeprefix("Input ")
        raise InvalidSetting(f"{source} {cause}.") from None
    except (UnicodeError, OSError):
        raise InvalidSetting(".env cannot be read. Save it as UTF-8, readable by you.") from None


def env_file_encoding() -> str:
    """Windows editors begin a file with a byte-order mark, and PowerShell writes UTF-16."""
    start = Path(".env").read_bytes()[:2] if Path(".env").is_file() else b""
    return "utf-16" if start in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE) else "utf-8-sig"
