"""What masking and redacting a text cost, and how often masking errs."""

import subprocess
import sysconfig
import time
import timeit
from pathlib import Path

from benchmarks import asking, corpus, tables
from tests.harness import fakes
from thoughtline import credentials
from thoughtline.core.accounts.screening import Screen
from thoughtline.core.upkeep import redaction
from thoughtline.core.upkeep.spellings import Spellings

ROOT = Path(__file__).parents[1]
THOUGHTS = 1_000
# Repeated, each keeps some pattern starting again and again without ever matching.
WORST_CASES = (
    *("a", "://", "://a:", "://a:b@@", "eyJ", "-eyJaaaaaaaa.", "sk-", "SG.a", "hvs.a", "Basic "),
    *("Bearer ....", "authorization:", "PASSWORD=", "?api_key=", "密", fakes.key_line("BEGIN")),
    fakes.key_line("BEGIN") + "a" * 64 + "\n" * 64,
    *("token=", "?token=abc123xyz#", "${PW:-abcd}", "password: a ", 'password="', "key", "pw "),
    *("<password>", "curl ", "login -", "Cookie: sid", "password=a1\\\\", "token=aB3dE5fG7 "),
)
# Repeated, each nearly matches its own end at every place.
DUMPS = ("00 ", "a", "\\", "\\n", "%25", "#37;", "ß", "00 00 00 …")


def masking(reports):
    _cost()
    tables.start("Credentials found in text that should have none", "Text | Characters | Found")
    listed = subprocess.check_output(
        ["git", "ls-files", ":!tests", ":!benchmarks"], cwd=ROOT, text=True
    )
    paths = [ROOT / name for name in listed.splitlines() if not name.endswith(".png")]
    texts = {
        "This repository, but for its tests and benchmarks": [path.read_text() for path in paths]
    }
    installed = Path(sysconfig.get_path("purelib")).rglob("*.py")
    texts["The installed packages"] = [path.read_text(errors="replace") for path in installed]
    if reports:
        rows = [row for name in reports.glob("*.jsonl") for row in asking.json_lines(name)]
        texts["The bug reports"] = [v for row in rows for v in row.values() if isinstance(v, str)]
    for name, each in texts.items():
        tables.row(name, f"{sum(map(len, each)):,}", sum(len(credentials.find(t)) for t in each))


def _cost():
    tables.start("Looking for credentials", "Text | Characters | CPU time")
    author = corpus.Author("masking")
    prose = [author.paragraph() for _ in range(THOUGHTS)]
    linked = [f"{said} See https://ci.example.com/runs?id=7." for said in prose]
    for name, thoughts in (("A thought", prose), ("A thought with a URL", linked)):
        cost = _milliseconds(Screen().masked, thoughts) / THOUGHTS
        tables.row(name, sum(map(len, thoughts)) // THOUGHTS, f"{cost:.3f} ms")
    for size in (10_000, 100_000, 1_000_000):
        texts = [unit * (size // len(unit)) for unit in WORST_CASES]
        worst = max(_milliseconds(credentials.find, [text]) for text in texts)
        tables.row(f"The worst of {len(texts)} repetitive texts", f"{size:,}", tables.ms(worst))
    tables.start("Redacting the end of a text", "Text | Characters | CPU time")
    for size in (10_000, 100_000, 1_000_000):
        texts = [unit * (size // len(unit)) + "ff" for unit in DUMPS]
        worst = max(_milliseconds(_redact_its_end, [text]) for text in texts)
        tables.row(f"The worst of {len(texts)} repetitive texts", f"{size:,}", tables.ms(worst))


def _redact_its_end(text):
    """From a copy that is cut just short of it, which is the dearest kind."""
    wanted = text[-min(len(text) // 5, redaction.MAX_CHARS) :]
    return Spellings(wanted).redact_in_copy(text[:-1] + "…")


def _milliseconds(work, texts):
    runs = timeit.repeat(
        lambda: list(map(work, texts)), number=1, repeat=3, timer=time.process_time
    )
    return 1000 * min(runs)
