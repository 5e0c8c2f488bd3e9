"""`thoughtline doctor`: finds what is wrong with a set-up, and says how to put it right."""

import asyncio
import contextlib
import difflib
import json
import os
import time
from collections.abc import AsyncIterator, Iterator
from typing import TYPE_CHECKING, Annotated, Literal, NamedTuple

import typer

from thoughtline.cli import target, terminal
from thoughtline.core import text
from thoughtline.errors import StorageUnavailable, ThoughtlineError

if TYPE_CHECKING:
    from thoughtline.core.derived.service import Meaning
    from thoughtline.db import Database
    from thoughtline.settings import Settings

PREFIX = "THOUGHTLINE_"
FEED_SECONDS = 3


class Finding(NamedTuple):
    level: Literal["ok", "note", "FAIL"]
    subject: str
    message: str


def doctor(
    url: Annotated[
        str | None,
        typer.Argument(
            metavar="[URL]",
            help="A server to check. Default: THOUGHTLINE_URL or a login, else the database.",
        ),
    ] = None,
) -> None:
    """Check the settings, database and model, or a server and token, and say what to fix."""
    raise typer.Exit(0 if asyncio.run(report(_findings(url))) else 1)


async def report(findings: AsyncIterator[Finding]) -> bool:
    """Prints each finding as it comes. False if any is a failure."""
    passed = True
    async for level, subject, message in findings:
        print(f"{level:<4}  {subject:<9} {terminal.escape_controls(message)}", flush=True)
        passed &= level != "FAIL"
    return passed


async def _findings(url: str | None) -> AsyncIterator[Finding]:
    subject = "settings"
    try:
        chosen = target.settings_for(url)
        notes = list(_check_settings(chosen))
        for finding in (Finding("ok", subject, "are valid."), *notes):
            yield finding
        if chosen.oidc_issuer:
            yield await _check_provider(chosen)
        subject = "server" if chosen.url else "database"
        checks = check_server(chosen.url, chosen.token) if chosen.url else _check_database(chosen)
        async for finding in checks:
            yield finding
    except ThoughtlineError as error:
        yield Finding("FAIL", subject, error.message)


def _check_settings(chosen: "Settings") -> Iterator[Finding]:
    import dotenv

    from thoughtline import settings, tracing
    from thoughtline.transport import addresses

    if obstacle := tracing.obstacle():
        yield Finding("note", "settings", obstacle)
    in_file = dotenv.dotenv_values(".env", encoding=settings.env_file_encoding())
    known = [PREFIX + name.upper() for name in type(chosen).model_fields]
    given = {name.upper() for name in (*os.environ, *in_file)}
    for name in sorted(given.difference(known)):
        if name.startswith(PREFIX) and not name.startswith(f"{PREFIX}TEST_"):
            nearest = difflib.get_close_matches(name, known, n=1, cutoff=0)[0]
            yield Finding("note", "settings", f"{name} is not a setting. Did you mean {nearest}?")
    if chosen.signs_in and not chosen.public_url:
        advice = f"Set {PREFIX}PUBLIC_URL, so that sign-ins and tokens are bound to one address."
        yield Finding("note", "settings", advice)
    addresses.check_public_url(chosen)
    for address in (chosen.url, chosen.public_url):
        if address and addresses.is_unencrypted(address):
            advice = f"Tokens travel unencrypted to {target.shown(address)}. Use https."
            yield Finding("note", "settings", advice)


async def _check_provider(chosen: "Settings") -> Finding:
    from thoughtline.oauth.provider import Provider

    provider = Provider(chosen, chosen.base_url())
    advice = f"Register the redirect address {provider.redirect_uri} there."
    try:
        await provider.keys(await provider.configuration())
    except ThoughtlineError as error:
        return Finding("FAIL", "sign-in", f"{error.message} {advice}")
    return Finding("ok", "sign-in", f"{chosen.oidc_issuer} answers, and has keys. {advice}")


async def check_server(url: str, token: str | None) -> AsyncIterator[Finding]:
    from thoughtline import bridge

    async with bridge.Remote(url, token) as remote:
        for subject, method, passed in [
            ("server", "tools/list", "answers, and accepts the token."),
            ("database", "resources/list", "can be read through the server."),
        ]:
            request = {"jsonrpc": "2.0", "id": 1, "method": method}
            response = await remote.post(remote.url, json=request)
            if cause := _error_in(response.content):
                yield Finding("FAIL", "token" if response.status_code == 401 else subject, cause)
                return
            yield Finding("ok", subject, passed)


def _error_in(answer: bytes) -> str | None:
    with contextlib.suppress(ValueError):
        match json.loads(answer):
            case {"result": _}:
                return None
            case {"error": {"message": str(message)}} if message:
                return message
    return "that URL is not Thoughtline's."


async def _check_database(chosen: "Settings") -> AsyncIterator[Finding]:
    from thoughtline.core.accounts import grants
    from thoughtline.db import engine, schema

    db = engine.create(chosen)
    subject = "database"
    try:
        if db.is_missing:
            advice = "`thoughtline serve` or `thoughtline migrate` creates it."
            yield Finding("note", subject, f"{db.name} is not there. {advice}")
            yield await anext(_check_model(chosen, None))
            return
        await db.ping()
        began = time.perf_counter()
        await db.ping()
        milliseconds = (time.perf_counter() - began) * 1000
        yield Finding("ok", subject, f"{db.name} answers in {milliseconds:.1f} ms.")
        for caveat in db.caveats:
            yield Finding("note", subject, caveat)
        subject = "schema"
        if lacking := await schema.lacking_privileges(db):
            yield Finding("FAIL", "database", lacking)
            return
        if await schema.is_behind(db):
            yield Finding("note", subject, "is not up to date. Run `thoughtline migrate`.")
            yield await anext(_check_model(chosen, None))
            return
        if differences := await schema.differences(db):
            advice = "Undo the change, or restore a backup into an empty database."
            yield Finding("FAIL", subject, f"was altered: {', '.join(differences)}. {advice}")
            return
        yield Finding("ok", subject, f"is up to date, at {await schema.revision(db)}.")
        subject = "changes"
        yield await _check_feed(db)
        if count := await grants.count_active(db, chosen):
            yield Finding("ok", "tokens", f"{count:,} can be used.")
        else:
            yield Finding("note", "tokens", "none can be used. Run `thoughtline token create`.")
        subject = "model"
        async for finding in _check_model(chosen, db):
            yield finding
    except StorageUnavailable as error:
        advice = f"Check {PREFIX}DATABASE_URL, and that the database is up."
        yield Finding("FAIL", subject, error.message.replace("Retry in a few seconds.", advice))
    except ThoughtlineError as error:
        yield Finding("FAIL", subject, error.message)
    finally:
        await db.close()


async def _check_model(chosen: "Settings", db: "Database | None") -> AsyncIterator[Finding]:
    """Never a failure, because search and recall work without a model. It downloads nothing."""
    from thoughtline.core.derived import languages, refresh
    from thoughtline.core.derived.service import Meaning

    meaning = Meaning(chosen.embedding_model)
    if not (model := await meaning.model()):
        yield _without_model(meaning)
        return
    works = f"{meaning.name} works."
    if db is None:
        yield Finding("ok", "model", works)
        return
    if lacking := len(await refresh.behind(db, model)):
        count = f"Vectors are still to be made for {text.counted(lacking, 'session')}"
        advice = "a running server makes them, and so does `thoughtline reindex`."
        yield Finding("ok", "model", f"{works} {count}: {advice}")
    else:
        yield Finding("ok", "model", f"{works} No session is waiting for a vector.")
    for unread in await languages.advice(db, model.fingerprint):
        yield Finding("note", "language", unread)


def _without_model(meaning: "Meaning") -> Finding:
    from thoughtline.core.derived import model

    by_words = "Search and recall go by words alone."
    if meaning.is_off:
        return Finding("ok", "model", f"is turned off. {by_words}")
    if meaning.fault:
        cause = meaning.fault.removeprefix("the embedding model ")
        advice = f"Check {PREFIX}EMBEDDING_MODEL."
        if not model.has_runtime():
            advice = "Only a server needs it. docs/model.md lists the systems that have it."
    else:
        cause = f"{meaning.name} is not downloaded yet, or its copy is damaged."
        advice = "`thoughtline serve` or `thoughtline reindex` downloads it, or says why it cannot."
    return Finding("note", "model", f"{cause} {by_words} {advice}")


async def _check_feed(db: "Database") -> Finding:
    """Publishes a change as another replica would, and waits for it."""
    from thoughtline.db import Change
    from thoughtline.db.feed import EVERYTHING

    probe = Change(0, "inbox", "doctor")
    heard: asyncio.Queue[Change] = asyncio.Queue()
    db.feed.subscribe(heard.put_nowait)
    try:
        async with db.following_changes(), asyncio.timeout(FEED_SECONDS):
            while (change := await heard.get()) != probe:
                if change == EVERYTHING:
                    await db.feed.send_probe([probe])
    except TimeoutError:
        advice = (
            f"Behind a pooler, add pgbouncer=true to {PREFIX}DATABASE_URL. "
            "Under a connection limit, leave room for two more connections."
        )
        if db.has_one_writer:
            advice = "Check that the file can be written, and that no other process holds it."
        return Finding("FAIL", "changes", f"are not announced between processes. {advice}")
    how = ", by polling" if db.is_polling else ""
    return Finding("ok", "changes", f"are announced between processes{how}.")
