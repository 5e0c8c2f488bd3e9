"""Invented engineering prose. Its words are spread as a language's are: few common, most rare."""

import itertools
import random

_COMMON = """
request query cache connection timeout index worker queue lock table service error latency log
client server database token session retry pool thread memory deploy config test build schema
migration endpoint payload header proxy replica transaction batch job socket buffer metric trace
release branch commit handler router parser scheduler consumer producer partition shard snapshot
backup certificate cookie gateway container image volume node cluster region bucket upload stream
event message topic offset cursor column constraint trigger view report invoice order payment
checkout account tenant permission role policy secret rotation quota limit threshold alert
dashboard pipeline artifact dependency package module interface adapter fixture mock coverage
compiler runtime allocator collector heap stack frame signal process kernel disk inode network
packet handshake resolver balancer webhook template locale encoding checksum digest signature
"""
_VERBS = """
blocks drops delays rewrites skips holds leaks reloads rejects duplicates invalidates starves
overwrites truncates retries exhausts bypasses reorders throttles corrupts resets shadows
"""
_SHAPES = (
    "The {} {} {verb} the {} whenever the {} is under load, about {n} times an hour.",
    "If the {} {verb} every {}, then the {} {} would explain the {} that we saw at {n} ms.",
    "I compared the {} with the old {}, and only the {} {verb} the {} {}.",
    "Next, check whether the {} {verb} the {} before the {} reaches the {}.",
    "That rules out the {} {}: after {n} runs the {} still {verb} the {}.",
    "One option is to move the {} behind the {}, at the cost of a second {} for each {}.",
    "The {} in src/{}/{}.py {verb} the {}, which the {} does not expect.",
    "It seems that the {} {} only fails when the {} {verb} a stale {}.",
)
_SYLLABLES = [consonant + vowel for consonant in "bdfgklmnprstvz" for vowel in "aeiou"]
RARE_WORDS = 50_000


def _rare_word(rank):
    return "".join(random.Random(rank).choices(_SYLLABLES, k=3)) + "x"


COMMON_WORDS = _COMMON.split()
WORDS = COMMON_WORDS + [_rare_word(rank) for rank in range(RARE_WORDS)]
_ZIPF = list(itertools.accumulate(1 / rank for rank in range(3, len(WORDS) + 3)))


class Author:
    """The same seed writes the same text."""

    def __init__(self, seed):
        self.chance = random.Random(seed)
        self.change_subject()

    def change_subject(self):
        """Some words recur throughout an investigation."""
        self._subject = self.words(6)

    def words(self, count):
        return self.chance.choices(WORDS, cum_weights=_ZIPF, k=count)

    def sentence(self):
        chance = self.chance
        nouns = self.words(4) + chance.sample(self._subject, 2)
        chance.shuffle(nouns)
        verb = chance.choice(_VERBS.split())
        return chance.choice(_SHAPES).format(*nouns, verb=verb, n=chance.randint(2, 900))

    def paragraph(self):
        """Two to four sentences: 280 characters on average."""
        return " ".join(self.sentence() for _ in range(self.chance.randint(2, 4)))

    def knowledge(self, count):
        """Entries as `set_knowledge` takes them. Most paragraphs bring one up."""
        names = (WORDS[(rank * 7) % 5_000] for rank in range(count))
        return [
            {"key": f"{self.words(1)[0]}.{name}", "value": self.sentence(), "keywords": [keyword]}
            for name, keyword in zip(names, WORDS[5_000:], strict=False)
        ]
