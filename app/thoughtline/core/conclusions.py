"""Tells what each sentence of a thought does: plan, state, conclude or rule something out.

Lists, headings and code count in any language, and wording counts in a few. Each pattern is kept
for a gain that `benchmarks/excerpts.py` shows.
"""

import functools
import re
from enum import IntEnum
from typing import NamedTuple

from thoughtline.core import subjects, text
from thoughtline.limits import MAX_FINDING_CHARS

DEAD_END_HINTS = (
    *("ruled ", "rules ", "rule out", "red herring", "dead end", "no difference", "no effect"),
    *("changed nothing", "t help", "t fix", "not the ", "'t the ", "’t the ", "not it."),
    *(". not ", "\nnot ", "it is not ", "it's not ", "it’s not "),
    *("escart", "o resolveu", " problema", "es nicht", "не в ", "排除"),
)
"""A text with a dead end, put after a full stop, has one of these. By them SQL can find it."""

_CONCLUDES = re.compile(
    r"\b(?:(?:root|the|real|actual) cause(?: of [^,:]{1,60}?| here)?|culprit"
    r"|(?:real|actual) (?:problem|issue)) (?:is|was|\w+s to be)\b"
    r"|\b(?:is|was) the (?:root cause|cause|culprit)"
    r"|\b(?:caused by(?!:)|turn(?:s|ed) out|(?:i|we) (?:recommend|decided)|go with)\b"
    r"|(?:^|: )(?:root |final |primary )?"
    r"(?:cause|ursache|conclusion|decision|recommendation|answer)(?: \w+)? ?(?::|$)"
    r"|\b(?:causa(?: ra[ií]z)? (?:é|è|es)|la cause est|ursache (?:ist|war))\b|\bje recommande"
    r"|причина(?: в|:| —)|原因[是は]|원인은",
    re.MULTILINE,
)
_EXPLAINS = re.compile(
    r"\b(?:because|due to|(?:that|this|which)(?:'s| is) why|fixe[ds]|solve[ds]|confirmed|found it"
    r"|the (?:problem|bug|issue|reason|fix|solution) (?:is|was)|problema (?:é|es))\b"
    r"|(?:^|, )so |^(?:key )?(?:fix|solution|insight|summary|findings)(?::|$)"
)
_RULES_OUT = re.compile(
    r"\b(?:rule[ds] (?:it |that |this )?out(?! of| there)|can rule out|a red herring)\b"
    # What had no effect on something else, or had none for a reason, may be the very cause.
    r"|\b(?:was a dead end|changed nothing|made no difference|had no effect"
    r"|did(?: not|n't) (?:help|fix))\b(?! (?:in|on|for|because) )"
    r"|(?: not|n't) the (?:root )?(?:cause|problem|issue|culprit)\b|(?: is|'s) not it\."
    rf"|(?:^|(?<=\bso ))(?:it's |it is )?not (?=(?:(?-i:[A-Z])\w+(?<!ed)(?<!found)|{text.INLINE}+"
    r"|the (?!\w+st\b|same|only|case|right|end)\w+(?: \w+)?|a \w+ problem)[.,:;])"
    r"|\b(?:descart(?:ei|é)|não resolveu|(?:não é o|no es el) problema|liegt es nicht|дело не в)\b"
    r"|可以排除",
    re.IGNORECASE,
)
# What follows a denial can take it back.
_AFTER_ALL = re.compile(r"\bbut (?:it|that|this) (?:is|was)\b|\b(?:only|after all|real bug)\b")
_DOUBTS = re.compile(
    r"\b(?:if|whether|unless|maybe|perhaps|might|may|could(?! not)|would|possible|hypothes[ie]s"
    r"|guess|i suspect|user (?:thinks|believes)|verify|check that|to confirm)\b"
    r"|\bn[aã]?o (?:lo |o )?descart|[不否]可以排除|\b(?:unknown|unclear)\W*$"
    r"|(?:\b(?:can)?not|n't|\bnever|\bnothing) (?:yet |been |be )*"
    r"(?:sure|clear|think|mean|rule|a red)"
)
# "I first thought X" reports a guess, and the truth may follow a "but". "As I thought" agrees.
_PAST_BELIEF = re.compile(
    r"(?<!\bas )(?<!\blike )\b(?:i|we)(?:'d)?(?: \w+){0,2} (?:thought|assumed|suspected|believed)"
    r"(?! (?:about|of|through|it (?:over|through))\b)\b.*?"
    r"(?=\b(?:but|however|until|and it)\b|, (?:and|so) |[;:—]|$)",
    re.DOTALL,
)
_RETRACTS = re.compile(
    r"(?P<corrects>^(?:hmm, |wait, )?(?:no[,.]|actually\b)|\bis actually\b)"
    r"|\b(?:i|that|this)(?: was| is|'s) (?:wrong|not right)"
    r"|\b(?:scratch that|second thought|still (?:fails|happens)|(?:that|it) did(?: not|n't) work)"
    r"|me enganei|me equivoqué|suis trompé|geirrt|я ошиб|错了|間違いでした|틀렸"
)
_NO_CHECK = re.compile(
    r"\W*+(?:(?:yes|no|none|nothing|true|false|null|n/?a|todo|tbd|pending)?\W*$"
    r"|un(?:test|check|verifi|confirm)ed|(?:i |we |it )?(?:will|should|needs?|to be) "
    r"|(?:i |we |it )?(?:ha[sv]e?|did|could(?! not)|was)? ?n[o'’]t "
    r"(?:yet\b|(?:been |be |able to )?(?:test|check|verif|confirm|run\b|tried)))",
    re.IGNORECASE,
)


class Role(IntEnum):
    """From `STATES` on, a sentence can be an excerpt, and a higher role tells more."""

    NARRATES = 0
    PLANS = 1
    """So does a question, a guess, or an item of a list that no conclusion heads."""
    RULES_OUT = 2
    RETRACTS = 3
    STATES = 4
    EXPLAINS = 5
    CONCLUDES = 6


_ANNOUNCED = (Role.PLANS, Role.EXPLAINS, Role.CONCLUDES)


class Sentence(NamedTuple):
    place: slice
    role: Role
    takes_back: bool
    """It puts what came before in doubt."""

    @property
    def objects(self) -> bool:
        return self.takes_back or self.role is Role.RULES_OUT


@functools.lru_cache(maxsize=256)
def read(said: str) -> tuple[Sentence, ...]:
    mask = text.masked(said[:MAX_FINDING_CHARS])
    found: list[Sentence] = []
    handed_down, is_under_a_plan = None, False
    for place in text.sentence_places(mask):
        written = mask[place]
        unmarked = text.without_item_mark(written)
        is_item = unmarked != written
        plain = unmarked.replace("’", "'").replace("*", "").lstrip("# ")
        worded, has_subject = _by_wording(plain)
        is_heading = _is_heading(written, plain, mask[place.stop : place.stop + 4])

        plan = worded is Role.PLANS and subjects.INTENTION.match(plain.lower())
        is_under_a_plan = bool(plan and plan["label"]) or (is_under_a_plan and written[0] != "#")
        role = worded
        if not has_subject or (is_heading and worded is Role.STATES):
            role = Role.NARRATES
        elif worded in (Role.STATES, Role.EXPLAINS):
            role = handed_down or (Role.PLANS if is_item or is_under_a_plan else worded)
        # A heading such as "Root cause:" says what the sentence or the list after them does.
        if not is_item:
            announces = is_heading or (worded > Role.STATES and not has_subject)
            handed_down = worded if announces and worded in _ANNOUNCED else None

        retraction = worded is not Role.PLANS and _RETRACTS.search(plain.lower())
        if retraction and role is Role.STATES and not retraction["corrects"]:
            role = Role.RETRACTS
        denies_the_last = worded is Role.RULES_OUT and not has_subject
        found.append(Sentence(place, role, bool(retraction) or denies_the_last))
    return tuple(found)


def _is_heading(written: str, plain: str, following: str) -> bool:
    """Words that lead into a block of code are not one, since they belong with it."""
    is_bold = written.startswith("**") and written.endswith("**") and plain[-1:].isalnum()
    leads_in = plain.endswith((":", "：")) and text.FENCED not in following
    return written.startswith("#") or is_bold or leads_in


def _by_wording(plain: str) -> tuple[Role, bool]:
    """What a sentence does, and whether it has a subject beside the words that say so."""
    lower = plain.lower()
    if lower.endswith(("?", "？")):
        return Role.PLANS, True
    belief = _PAST_BELIEF.search(lower)
    if belief and belief.end() == len(lower) and not _CONCLUDES.search(lower, 0, belief.start()):
        return Role.PLANS, True
    doubt, plan = _DOUBTS.search(lower), subjects.INTENTION.search(lower)
    known = lower.replace(belief[0], " " * len(belief[0])) if belief else lower
    denial, conclusion = _RULES_OUT.search(plain), _CONCLUDES.search(known)
    if conclusion and not (denial and denial.start() <= conclusion.end()):
        # An "if" that comes later is part of the cause.
        if doubt and (doubt.start() < conclusion.end() or doubt.end() == len(lower)):
            return Role.PLANS, True
        return Role.CONCLUDES, _names_it(lower, conclusion)
    is_doubted = denial and (
        (doubt and doubt.start() < denial.end()) or _AFTER_ALL.search(lower, denial.end())
    )
    if denial and not plan and not is_doubted:
        return Role.RULES_OUT, _names_it(plain, denial)
    turn = min((each.start() for each in (doubt, plan) if each), default=None)
    # "The pool is too small, so I'll raise it" says something before it turns to a plan.
    if turn is not None and len(subjects.terms(lower[:turn].rpartition(": ")[2])) < 2:
        return Role.PLANS, True
    reason = _EXPLAINS.search(lower[:turn])
    return Role.EXPLAINS if reason else Role.STATES, _has_subject(lower, reason)


def _names_it(sentence: str, wording: re.Match[str]) -> bool:
    """What follows may be all words of narration, as in "The root cause is a missing check"."""
    has_object = sentence.startswith((" a ", " an ", " the ", " that "), wording.end())
    return has_object or _has_subject(sentence, wording)


def _has_subject(sentence: str, wording: re.Match[str] | None) -> bool:
    rest = sentence.replace(wording[0], " ") if wording else sentence
    return text.INLINE in rest or text.FENCED in rest or bool(subjects.terms(rest))


def concludes(said: str) -> bool:
    return any(each.role is Role.CONCLUDES for each in read(said))


def dead_ends(said: str) -> list[str]:
    """The sentences that plainly rule something out, and say what."""
    lower = ". " + said[:MAX_FINDING_CHARS].lower()
    if not any(hint in lower for hint in DEAD_END_HINTS):
        return []
    ruling = (said[each.place] for each in read(said) if each.role is Role.RULES_OUT)
    return list(map(text.without_item_mark, ruling))


def tells_of_a_check(said: str) -> bool:
    """False for what a caller writes to say that there was none."""
    return not _NO_CHECK.match(said)
