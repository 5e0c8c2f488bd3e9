"""A client's request for access, which a member's browser carries here and answers."""

import re
from dataclasses import dataclass
from urllib.parse import urlencode

from starlette.datastructures import QueryParams
from starlette.requests import Request

from thoughtline.core import text
from thoughtline.core.access import registrations
from thoughtline.core.access.registrations import Client
from thoughtline.errors import InvalidInput, OAuthRefusal
from thoughtline.models import Caller
from thoughtline.oauth import client_metadata, discovery, documents

_CHALLENGE = re.compile(r"[\w-]{43}", re.ASCII)


@dataclass(frozen=True, slots=True)
class Authorization:
    """A request from a known client, with a redirect that is the client's own."""

    client: Client
    redirect_uri: str
    base_url: str
    query: QueryParams

    @property
    def challenge(self) -> str:
        return self.query.get("code_challenge", "")

    def check(self) -> None:
        """Raises what the client is to be told. Scopes are ignored, as there is only one."""
        check_not_repeated(self.query.multi_items())
        if self.query.get("response_type") != "code":
            raise OAuthRefusal("unsupported_response_type", "the response_type must be code.")
        if self.query.get("code_challenge_method") != "S256" or not _CHALLENGE.fullmatch(
            self.challenge
        ):
            raise OAuthRefusal("invalid_request", "a PKCE code_challenge with S256 is required.")
        discovery.check_resources(self.query.getlist("resource"), self.base_url)

    def answer(self, **fields: str) -> str:
        """The address that takes `fields` back to the client."""
        fields["iss"] = discovery.issuer(self.base_url)
        if "state" in self.query:
            fields["state"] = self.query["state"]
        joint = "&" if "?" in self.redirect_uri else "?"
        return self.redirect_uri + joint + urlencode(fields)


async def of_request(request: Request, caller: Caller) -> Authorization:
    """What this raises is shown to the member, since there is no safe address to send it to."""
    query, app = request.query_params, request.app.state
    client_id = text.storable(query.get("client_id", ""))
    if documents.is_document_url(client_id) and app.settings.oauth_documents:
        client = await app.documents.client(client_id, caller)
    elif not (client := await registrations.find(app.db, client_id)):
        raise InvalidInput(
            "this client is not registered here, or its registration has expired. In the client, "
            "clear this server's sign-in or remove the server, and connect again."
        )
    registered = client.redirect_uris
    redirect_uri = query.get("redirect_uri") or (registered[0] if len(registered) == 1 else "")
    if not client_metadata.allows(registered, redirect_uri):
        raise InvalidInput(
            "the client asked for a redirect that it has not registered, so it gets no access."
        )
    return Authorization(client, redirect_uri, request.state.base_url, query)


def check_not_repeated(parameters: list[tuple[str, str]]) -> None:
    names = [name for name, _ in parameters if name != "resource"]
    if len(names) != len(set(names)):
        raise OAuthRefusal("invalid_request", "only the parameter resource may be repeated.")
