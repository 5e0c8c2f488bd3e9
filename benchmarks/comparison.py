"""Calls a second against two of the servers that Thoughtline replaces."""

import contextlib
import statistics
import time
from collections import Counter, defaultdict
from typing import NamedTuple

import uvloop

from benchmarks import asking, history, load, systems, tables
from tests.harness import light

STORED_STEPS = 10_000


class Turn(NamedTuple):
    timings: load.Timings
    recalls: Counter
    catching_up: float
    """The seconds that it then took to embed what had been put off."""
    processor: list[float]
    """The seconds of the server, of Postgres and of the clients, with the catching up."""


def run(sqlite, postgres, *, rounds, seconds):
    def ours(stack, database, name, workers, model, revisions):
        url = history.create(database, STORED_STEPS)
        name += ", words alone" if model else ", with meaning"
        starting = systems.thoughtline(name, url, workers=workers, embedding_model=model)
        system = stack.enter_context(starting)
        return [(system, revision) for revision in revisions]

    for work, starting in ((load.thoughts, systems.reference), (load.notes, systems.notes_peer)):
        with contextlib.ExitStack() as stack:
            peer = stack.enter_context(starting())
            entrants = [(peer, revision) for revision in peer.revisions]
            for model, revisions in (("none", light.REVISIONS), (None, [light.LEGACY])):
                entrants += ours(stack, postgres, "Postgres", 2, model, revisions)
                entrants += ours(stack, sqlite, "SQLite", 1, model, [light.LEGACY])
            _compare(work, entrants, postgres, rounds, seconds)
            if work is load.thoughts:
                pings = take_turn(load.pings, *entrants[1], postgres, seconds=seconds)
                _report_costs(load.pings, {entrants[1]: [pings]})


def _compare(work, entrants, postgres, rounds, seconds):
    """Short turns, so that a slow minute of the machine falls on all of them."""
    busy, alone = defaultdict(list), defaultdict(list)
    for entrant in entrants:
        take_turn(work, *entrant, postgres, seconds=seconds)
    for _ in range(rounds):
        for entrant in entrants:
            busy[entrant].append(take_turn(work, *entrant, postgres, seconds=seconds))
            alone[entrant].append(take_turn(work, *entrant, postgres, 1, seconds=seconds / 4))
    _report_rates(work, busy, alone)
    _report_costs(work, busy)


def take_turn(work, system, revision, postgres, clients=systems.CLIENTS, **limits):
    clocks = system.processor_seconds, postgres.processor_seconds, time.process_time
    recalls, before = system.recalls(), []

    def read_clocks():
        before.extend(clock() for clock in clocks)

    timings = uvloop.run(load.run(work, system, revision, clients, at_start=read_clocks, **limits))
    ended, of_clients = time.perf_counter(), time.process_time()
    if system.server:
        # The embedding that a turn has put off would otherwise slow the next entrant.
        uvloop.run(asking.settle(system.server))
    catching_up = time.perf_counter() - ended
    after = system.processor_seconds(), postgres.processor_seconds(), of_clients
    spent = [last - first for first, last in zip(before, after, strict=True)]
    return Turn(timings, system.recalls() - recalls, catching_up, spent)


def _report_rates(work, busy, alone):
    best = max(_rate(turns) for (system, _), turns in busy.items() if not system.server)
    tables.start(
        f"{work.__name__.capitalize()}, from {systems.CLIENTS} clients",
        "System | Protocol | Calls/s (range) | Ratio | With catching up | Recalls served "
        "| Median | p99 | One client",
    )
    for (system, revision), turns in busy.items():
        rates, pooled = [turn.timings.rate for turn in turns], _pooled(turns)
        embeds = system.server and not system.server.settings["embedding_model"]
        tables.row(
            system.name,
            revision,
            f"{_rate(turns):,.0f} ({min(rates):,.0f}-{max(rates):,.0f})",
            f"{_rate(turns) / best:.2f}",
            f"{statistics.median(map(settled_rate, turns)):,.0f}" if embeds else "",
            systems.share_served(sum((turn.recalls for turn in turns), Counter())),
            tables.ms(pooled.median),
            tables.ms(pooled.p99),
            tables.ms(_pooled(alone[system, revision]).median),
        )


def _report_costs(work, busy):
    tables.start(
        f"{work.__name__.capitalize()}: processor time for each call, and memory",
        "System | Protocol | Server | Postgres | Client | Memory",
    )
    for (system, revision), turns in busy.items():
        calls = len(_pooled(turns).milliseconds)
        spent = map(sum, zip(*(turn.processor for turn in turns), strict=True))
        server, database, client = (tables.ms(1000 * seconds / calls) for seconds in spent)
        database = database if system.name.startswith("Postgres") else ""
        tables.row(system.name, revision, server, database, client, f"{system.megabytes:.0f} MB")


def settled_rate(turn):
    return len(turn.timings.milliseconds) / (turn.timings.seconds + turn.catching_up)


def _pooled(turns):
    return sum((turn.timings for turn in turns), load.Timings())


def _rate(turns):
    return statistics.median(turn.timings.rate for turn in turns)
