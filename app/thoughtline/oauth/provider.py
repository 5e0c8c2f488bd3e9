"""Signs a person in at an OpenID Connect provider, by the code flow with PKCE."""

import asyncio
import contextlib
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import timedelta
from typing import Any
from urllib.parse import quote_plus, urlsplit

import httpx2
import jwt
import pydantic

from thoughtline.core import text
from thoughtline.core.access import exchanges
from thoughtline.core.accounts import members
from thoughtline.core.accounts.admission_rules import Claim
from thoughtline.core.accounts.people import Person
from thoughtline.errors import Forbidden, InvalidInput, ServerUnreachable
from thoughtline.models import JsonObject, now
from thoughtline.settings import Settings

CALLBACK_PATH = "/sign-in/callback"
ANSWER_SECONDS = 10
CLOCK_SKEW_SECONDS = 60
MAX_SUBJECT_CHARS = 255

_ALGORITHMS = [
    *(kind + bits for kind in ("RS", "PS", "ES") for bits in ("256", "384", "512")),
    "EdDSA",
]
_GOOGLE = "https://accounts.google.com"
# Entra says the second where others say the first.
_VERIFIED_FLAGS = ("email_verified", "xms_edov")


class Configuration(pydantic.BaseModel):
    issuer: str
    authorization_endpoint: pydantic.HttpUrl
    token_endpoint: pydantic.HttpUrl
    jwks_uri: pydantic.HttpUrl
    userinfo_endpoint: pydantic.HttpUrl | None = None
    token_endpoint_auth_methods_supported: list[str] = ["client_secret_basic"]
    authorization_response_iss_parameter_supported: bool = False
    prompt_values_supported: list[str] = []

    @property
    def prompt_for_an_account(self) -> str:
        """Every provider must take `login`. Google documents only the other, but lists neither."""
        has_chooser = "select_account" in self.prompt_values_supported or self.issuer == _GOOGLE
        return "select_account" if has_chooser else "login"


@dataclass(frozen=True, slots=True)
class Provider:
    """It keeps nothing between sign-ins, so a key that was rotated is never stale."""

    settings: Settings
    base_url: str

    @property
    def redirect_uri(self) -> str:
        return self.base_url + CALLBACK_PATH

    async def configuration(self) -> Configuration:
        issuer = self.settings.oidc_issuer or ""
        address = f"{issuer.rstrip('/')}/.well-known/openid-configuration"
        try:
            found = Configuration.model_validate(await _ask("GET", address))
        except pydantic.ValidationError:
            raise ServerUnreachable(f"{address} is not an OpenID configuration.") from None
        if found.issuer.rstrip("/") != issuer.rstrip("/"):
            raise ServerUnreachable(
                f"the identity provider calls itself {text.quoted(found.issuer)}, and "
                f"THOUGHTLINE_OIDC_ISSUER is {issuer}. They must be the same."
            )
        return found

    async def keys(self, configuration: Configuration) -> jwt.PyJWKSet:
        try:
            return jwt.PyJWKSet.from_dict(await _ask("GET", str(configuration.jwks_uri)))
        except jwt.PyJWTError:
            raise ServerUnreachable("the identity provider publishes no usable key.") from None

    async def sign_in_url(self, *, state: str, nonce: str, verifier: str, choose: bool) -> str:
        """With `choose`, the provider asks which account, though one is signed in already."""
        configuration = await self.configuration()
        query = {
            "response_type": "code",
            "client_id": self.settings.oidc_client_id,
            "redirect_uri": self.redirect_uri,
            "scope": " ".join(dict.fromkeys(["openid", *self.settings.oidc_scopes.split()])),
            "state": state,
            "nonce": nonce,
            "code_challenge": exchanges.challenge_of(verifier),
            "code_challenge_method": "S256",
        }
        if choose:
            query["prompt"] = configuration.prompt_for_an_account
        return str(httpx2.URL(str(configuration.authorization_endpoint)).copy_merge_params(query))

    async def person(self, answer: Mapping[str, str], *, nonce: str, verifier: str) -> Person:
        """Who signed in, from the query that the provider sent the browser back with."""
        configuration = await self.configuration()
        names_itself = configuration.authorization_response_iss_parameter_supported
        if (names_itself or "iss" in answer) and answer.get("iss") != configuration.issuer:
            raise _refused("the answer came from another issuer.")
        if "code" not in answer:
            raise _refused(_explained(answer.get("error", ""), answer.get("error_description", "")))
        tokens = await self._redeem(configuration, answer["code"], verifier)
        claims = await self._verified(configuration, str(tokens.get("id_token")), nonce)
        trusted_for = timedelta(hours=self.settings.oidc_recheck_hours)
        if not (configuration.userinfo_endpoint and tokens.get("access_token")):
            return _person(claims, {}, trusted_for)
        bearer = {"Authorization": f"Bearer {tokens['access_token']}"}
        try:
            user_info = await _ask("GET", str(configuration.userinfo_endpoint), headers=bearer)
        except ServerUnreachable as error:
            # Without their address, a bar on it would be missed, and a new member misnamed.
            if not isinstance(claims.get("email"), str):
                raise
            return _person(claims, {}, trusted_for, failure=error.message)
        if user_info.get("sub") != claims["sub"]:
            raise _refused("the user info is about someone else.")
        return _person(claims, user_info, trusted_for)

    async def _redeem(self, configuration: Configuration, code: str, verifier: str) -> JsonObject:
        client_id, secret = self.settings.oidc_client_id or "", self.settings.oidc_client_secret
        form = {"grant_type": "authorization_code", "code": code, "code_verifier": verifier}
        form["redirect_uri"], login = self.redirect_uri, None
        if secret and "client_secret_basic" in configuration.token_endpoint_auth_methods_supported:
            login = quote_plus(client_id), quote_plus(secret)
        else:
            form |= {"client_id": client_id} | ({"client_secret": secret} if secret else {})
        return await _ask("POST", str(configuration.token_endpoint), data=form, auth=login)

    async def _verified(
        self, configuration: Configuration, id_token: str, nonce: str
    ) -> JsonObject:
        client_id, keys = self.settings.oidc_client_id, await self.keys(configuration)
        try:
            key_id = jwt.get_unverified_header(id_token).get("kid")
            claims = jwt.decode(
                id_token,
                (keys[key_id] if key_id else keys.keys[0]).key,
                _ALGORITHMS,
                audience=client_id,
                issuer=configuration.issuer,
                leeway=CLOCK_SKEW_SECONDS,
                options={"require": ["sub", "exp", "iat"]},
            )
        except KeyError:
            raise _refused("the ID token is signed with an unknown key.") from None
        except (jwt.PyJWTError, TypeError) as error:
            raise _refused(f"the ID token is not valid ({error}).") from None
        if claims.get("nonce") != nonce:
            raise _refused("the ID token has the nonce of another sign-in.")
        if claims.get("azp", client_id) != client_id:
            raise _refused("the ID token is for another application.")
        if not 0 < len(claims["sub"]) <= MAX_SUBJECT_CHARS:
            raise _refused(
                f"the ID token's subject should have 1 to {MAX_SUBJECT_CHARS} characters."
            )
        return claims


def _person(
    claims: JsonObject, user_info: JsonObject, trusted_for: timedelta, failure: str = ""
) -> Person:
    issuer, both = claims["iss"], user_info | claims
    groups = [each for source in (claims, user_info) for each in _listed(source.get("groups"))]
    names = (both.get(claim) for claim in ("name", "preferred_username"))
    return Person(
        issuer=issuer,
        subject=text.storable(claims["sub"]),
        name=_name(both),
        other_names=frozenset(text.storable(name) for name in names if isinstance(name, str)),
        domain=_verified_domain(claims, issuer) or _verified_domain(user_info, issuer),
        groups=frozenset(text.storable(group) for group in groups if isinstance(group, str)),
        unknown=_unknown(both, failure),
        recheck_at=now() + trusted_for,
    )


def _unknown(claims: JsonObject, failure: str) -> dict[Claim, str]:
    """`failure` is that of the call for user info, which might have given what the token lacks."""
    why = f"your user info could not be read ({failure})"
    sources = {Claim.DOMAIN: _VERIFIED_FLAGS, Claim.GROUP: ("groups",)}
    unknown = {
        c: why for c, names in sources.items() if failure and claims.keys().isdisjoint(names)
    }
    elsewhere = claims.get("_claim_names")
    has_overage = claims.get("hasgroups") or (isinstance(elsewhere, dict) and "groups" in elsewhere)
    if has_overage and "groups" not in claims:
        unknown[Claim.GROUP] = (
            "the identity provider left your groups out, because you are in too many. Ask an admin "
            "for an invitation, or to have it send only the groups assigned to this application."
        )
    return unknown


def _explained(error: str, description: str) -> str:
    """What an error of OAuth or OpenID Connect means for the person who is signing in."""
    said = text.quoted(": ".join(filter(None, (error, description))) or "no code", 300)
    if error == "access_denied":
        advice = (
            "The sign-in was cancelled, or this account may not use Thoughtline. Try again, or ask "
            "whoever manages company accounts for access."
        )
    elif error in ("server_error", "temporarily_unavailable") or error.endswith("_required"):
        advice = "Try again."
    else:
        advice = "Ask whoever runs this server to check how it is registered at the provider."
    return f"the identity provider answered {said}. {advice}"


def _name(claims: JsonObject) -> str:
    for claim in ("email", "preferred_username", "sub"):
        if isinstance(name := claims.get(claim), str):
            with contextlib.suppress(InvalidInput):
                return members.checked_name("member", name.strip()[: members.MAX_NAME_CHARS])
    raise _refused("the identity provider gave no usable name for you.")


def _verified_domain(claims: JsonObject, issuer: str) -> str | None:
    flags = (claims.get(flag) for flag in _VERIFIED_FLAGS)
    if not any(flag in (True, "true", "1") for flag in flags):
        return None
    # A personal Google account can have a company address. Only the company's accounts have `hd`.
    address = f"@{claims.get('hd', '')}" if issuer == _GOOGLE else str(claims.get("email", ""))
    _, at, domain = text.storable(address).rpartition("@")
    return domain.lower() if at and domain.isascii() else None


def _listed(claim: object) -> list[object]:
    return claim if isinstance(claim, list) else [claim]


async def _ask(method: str, url: str, **options: Any) -> JsonObject:
    try:
        async with asyncio.timeout(ANSWER_SECONDS), httpx2.AsyncClient(timeout=None) as http:
            response = await http.request(method, url, **options)
    except (httpx2.HTTPError, OSError) as error:
        raise ServerUnreachable(
            f"the identity provider at {urlsplit(url).netloc} cannot be reached "
            f"({str(error) or 'no answer'}). Try again in a moment."
        ) from None
    if response.is_server_error:
        raise ServerUnreachable(
            f"the identity provider is failing: {url} answered HTTP {response.status_code}. "
            "Try again in a moment."
        )
    try:
        body = pydantic.TypeAdapter(JsonObject).validate_json(response.content)
    except ValueError:
        body = {"error": "not a JSON object"}
    if response.status_code != 200 or "error" in body:
        cause = text.line(str(body.get("error_description") or body.get("error", "")), 300)
        raise ServerUnreachable(f"{url} answered HTTP {response.status_code}: {cause}")
    return body


def _refused(cause: str) -> Forbidden:
    return Forbidden(f"you were not signed in: {cause}")
