"""A form that is sent twice acts once, and each sending gets the first one's result.

A result may hold a new token, or a text that is redacted later. So it is encrypted, under a key
that is made from the browser's cookie and the form, and that the server does not keep.
"""

import asyncio
import base64
import contextlib
import hashlib
import json
import time
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING

from starlette.responses import Response

from thoughtline import errors
from thoughtline.core.accounts import sent_forms
from thoughtline.web import cookies
from thoughtline.web.visit import Visit

if TYPE_CHECKING:
    from cryptography.fernet import Fernet

# Longer than a prune works for, and shorter than a proxy waits.
WAIT_SECONDS = 45
POLL_SECONDS = 0.1
NOTICE = "This form was sent more than once, and acted only the first time."

_INTERRUPTED = b""
# As base.html has them.
_END_OF_NOTICES = "<!-- notices -->"
_NOTICE_HTML = f'<p class="notice caution" role="status">{NOTICE}</p>'


async def once(visit: Visit, act: Callable[[], Awaitable[Response]]) -> Response:
    """A form that is refused, or answered with a question, has not acted."""
    if not (fingerprint := _fingerprint(visit)):
        return await act()
    db, form_id = visit.db, _id(fingerprint)
    while not await sent_forms.claim(db, form_id):
        if first := await first_result(visit):
            return first
    result: bytes | None = _INTERRUPTED
    try:
        response = await act()
        result = None if visit.has_asked else _sealed(fingerprint, response, visit.notices)
        return response
    except errors.ThoughtlineError as error:
        # A database that broke off may have committed first.
        result = _INTERRUPTED if isinstance(error, errors.StorageError) else None
        raise
    finally:
        # The claim alone keeps the form from acting again, so this must not hide what happened.
        with contextlib.suppress(errors.StorageError):
            if result is None:
                await sent_forms.release(db, form_id)
            else:
                await sent_forms.finish(db, form_id, result)


async def first_result(visit: Visit) -> Response | None:
    """Waits for an earlier sending of this form. None if there was none that acted."""
    deadline = time.monotonic() + WAIT_SECONDS
    fingerprint = _fingerprint(visit)
    while fingerprint and (sent := await sent_forms.find(visit.db, _id(fingerprint))):
        if sent.result:
            response, visit.notices = _unsealed(fingerprint, sent.result)
            return response
        if sent.result == _INTERRUPTED or time.monotonic() > deadline:
            raise errors.Conflict(
                "this form was sent before, and is still at work or was interrupted. "
                "See whether it took effect before you send it again."
            )
        await asyncio.sleep(POLL_SECONDS)
    return None


def _fingerprint(visit: Visit) -> str | None:
    """It is new once the form is drawn anew or edited, and stays as its question is answered."""
    form = visit.form
    if not (visit.secret and form.typed.get("nonce")):
        return None
    typed = sorted(field for field in form.typed.items() if field[0] not in ("csrf", "confirmed"))
    sent = json.dumps([visit.here, typed, form.file_name, hashlib.sha256(form.file).hexdigest()])
    return cookies.derived_secret(visit.secret, sent)


def _id(fingerprint: str) -> str:
    return cookies.derived_secret(fingerprint, "id")


def _cipher(fingerprint: str) -> "Fernet":
    # Imported late to save memory: a worker that takes no forms does not need it.
    from cryptography.fernet import Fernet

    return Fernet(base64.urlsafe_b64encode(hashlib.sha256(fingerprint.encode()).digest()))


def _sealed(fingerprint: str, response: Response, notices: list[str]) -> bytes:
    headers = [header for header in response.headers.items() if header[0] != "content-length"]
    result = response.status_code, headers, bytes(response.body).decode(), notices
    return _cipher(fingerprint).encrypt(json.dumps(result).encode())


def _unsealed(fingerprint: str, sealed: bytes) -> tuple[Response, list[str]]:
    status, headers, body, notices = json.loads(_cipher(fingerprint).decrypt(sealed))
    response = Response(body.replace(_END_OF_NOTICES, _NOTICE_HTML), status)
    for name, value in headers:
        response.headers.append(name, value)
    return response, [*notices, NOTICE]
