"""What is picked from chains that state no result, and which answers count as repeats.

The chains in `chains/` are model-written and model-labelled. `answers` holds phrases of which the
excerpt must have one, and is empty if the chain has no answer. `dead_ends` holds a phrase of each
sentence that rules something out. Rules are chosen on the development half alone.
"""

import json
import time
from collections import Counter
from pathlib import Path

from benchmarks import tables
from thoughtline.core import findings, text
from thoughtline.core.findings import repetition
from thoughtline.models import MAIN, Branch, Kind, Session, Step, now

FOLDER = Path(__file__).parent / "chains"
HALVES = ("development", "held_out")
REPLY_BYTES, LIST_BYTES = 500, 160


def run(halves=HALVES):
    tables.start(
        "Excerpts",
        "Half | Answer within 500 bytes | within 160 | Wrong excerpt | Silent with no answer "
        "| Dead ends found | false | Repeats found | false | CPU for a chain",
    )
    for half in halves:
        began = time.process_time()
        chains = cases("chains", half)
        count = Counter(verdict for chain in chains for verdict in verdicts(chain))
        milliseconds = (time.process_time() - began) * 1000 / len(chains)
        answered = sum(bool(chain["answers"]) for chain in chains)
        pairs = Counter((pair["repeats"], repeats(pair)) for pair in cases("repeats", half))
        tables.row(
            half.replace("_", " ").capitalize(),
            f"{count['in a reply']} of {answered}",
            count["in a list"],
            f"{count['wrong']} of {len(chains)}",
            f"{count['silent']} of {len(chains) - answered}",
            f"{count['dead end']} of {sum(len(chain['dead_ends']) for chain in chains)}",
            count["false dead end"],
            f"{pairs[True, True]} of {pairs[True, True] + pairs[True, False]}",
            f"{pairs[False, True]} of {pairs[False, True] + pairs[False, False]}",
            tables.ms(milliseconds),
        )


def cases(name, half):
    lines = (FOLDER / f"{name}_{half}.jsonl").read_text(encoding="utf-8").splitlines()
    return list(map(json.loads, lines))


def verdicts(chain):
    finding = derive(chain["thoughts"])

    def holds(size):
        return any(
            each in text.line_of_bytes(finding.answer_text, size) for each in chain["answers"]
        )

    if holds(REPLY_BYTES):
        yield from ["in a reply", *["in a list"] * holds(LIST_BYTES)]
    elif finding.answer_text:
        yield "wrong"
    else:
        yield "missed" if chain["answers"] else "silent"
    for _, said in finding.ruled_out:
        is_true = any(each in said for each in chain["dead_ends"])
        yield "dead end" if is_true else "false dead end"


def repeats(pair):
    return repetition.repeats(pair["said"], pair["told"], pair["problem"])


def derive(thoughts):
    """The finding of a chain that ends with its last thought."""
    common = {"author": "ana", "created_at": now()}
    branches = {MAIN: Branch(name=MAIN)}
    session = Session(id="s", title="", owner="ana", updated_at=now(), branches=branches, **common)
    log = [
        Step(
            id=str(number),
            session_id=session.id,
            version=number,
            number=number,
            kind=Kind.THOUGHT,
            content=thought,
            details={"next": number < len(thoughts)},
            **common,
        )
        for number, thought in enumerate(thoughts, 1)
    ]
    return findings.derive(session, log)
