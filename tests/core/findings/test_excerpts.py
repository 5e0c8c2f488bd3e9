"""What is picked from a chain that states no result, and what never is."""

import json

import pytest

from benchmarks import excerpts as labelled
from tests.tools.calls import brief, chain, note, recalled, record, solve, think
from thoughtline.core import conclusions, text
from thoughtline.core.findings import repetition

PROBLEM = "Password reset mails land in spam."
CAUSE = "The root cause is the rotated DKIM key."
PADDING = "The gauge shows a flat line all through the night, as on other hosts. " * 10
TO_DO_LISTS = [
    "Plan:\n1. Publish the DNS record\n2. Resend the mails",
    "Next steps: 1. Publish the DNS record. 2. Resend the mails.",
    "TODO: publish the DNS record. Resend the mails.",
    "Step 1: Publish the DNS record\n\nStep 2: Resend the mails",
    "## Tehtävät\n- [ ] Julkaise DNS-tietue\n- [ ] Lähetä viestit uudelleen",
    "I'll publish the DNS record and resend the mails.",
]


def answer(*thoughts):
    return labelled.derive([PROBLEM, *thoughts]).answer_text


@pytest.mark.parametrize(
    "cause",
    [
        CAUSE,
        "The root cause is a missing if statement.",
        "The root cause is that the user table has no index.",
        "The autoscaler did not work because its role expired, and that is the root cause.",
    ],
)
@pytest.mark.parametrize(
    "ending", ["I now have a complete understanding. I'll write up my findings.", TO_DO_LISTS[0]]
)
def test_the_excerpt_is_the_cause_and_not_what_the_chain_ends_on(cause, ending):
    assert answer(cause, ending) == cause
    assert answer(f"{PADDING}\n\n## Result\n{cause}\n\n{ending}") == cause


@pytest.mark.parametrize("to_do", TO_DO_LISTS)
def test_a_to_do_list_is_never_told_and_overtakes_nothing(solo, to_do):
    session = solve(solo, PROBLEM, "Only Gmail files them there.", to_do)
    (entry,) = recalled(solo, PROBLEM)
    assert entry["latest"] == "Only Gmail files them there."
    assert answer("Only Gmail files them there.", to_do) == ""

    note(solo, session, "Send through Postmark.", "decision")
    think(solo, to_do, 4, more=False, sessionId=session)
    assert recalled(solo, PROBLEM)[0]["decision"] == "Send through Postmark."


@pytest.mark.parametrize(
    "later",
    [
        "I was wrong.",
        "That didn't help.",
        "Wait, scratch that.",
        "Restoring the rotated DKIM key made no difference.",
        "The DKIM key is not the cause.",
    ],
)
def test_a_cause_that_is_taken_back_is_not_picked(later):
    assert answer(CAUSE, later) == answer(f"{CAUSE} {later}") == ""
    assert labelled.derive([PROBLEM, CAUSE, later]).latest.content == later
    assert answer(CAUSE, later, "The SPF record is too long.") == "The SPF record is too long."


@pytest.mark.parametrize(
    "guess",
    [
        "I first thought the cause was the shared IP address.",
        "At first we had assumed that the culprit was the shared IP address.",
        "I'd suspected it was caused by the shared IP address, but its record is clean.",
    ],
)
def test_what_was_once_believed_is_not_the_cause(guess):
    found = "The mails fail because the DKIM key was rotated."
    assert answer(guess, found, TO_DO_LISTS[0]) == answer(found, guess) == found


@pytest.mark.parametrize(
    "cause",
    [
        "As I suspected, the cause is the rotated DKIM key.",
        "I thought about the headers, and the cause is the rotated DKIM key.",
        "I thought the cause was the IP address, but it turned out to be the DKIM key.",
        "I suspected the signature, and checked: the root cause is the rotated DKIM key.",
        "The root cause is the DKIM key, which we assumed was current.",
    ],
)
def test_a_cause_beside_a_past_belief_stands(cause):
    assert answer(cause, "The other mails look fine.") == cause


def test_an_ending_that_enlarges_on_a_decision_is_told_after_it(solo):
    session = chain(solo, PROBLEM)["sessionId"]
    note(solo, session, "Send through Postmark.", "decision")
    think(solo, "Sending through Postmark costs little.", 2, more=False)
    (entry,) = recalled(solo, PROBLEM)
    assert (entry["basis"], entry["later"]) == ("stated", "Sending through Postmark costs little.")


def test_the_fix_that_follows_a_cause_is_told_with_it_and_its_commands_stay_apart(solo):
    solve(solo, PROBLEM, CAUSE, "Run these:\n```sh\ndkim export\ndns push\n```", "Done.")
    (entry,) = recalled(solo, PROBLEM)
    assert (entry["latest"], entry["later"]) == (CAUSE, "Run these: `dkim export` ⏎ `dns push`")


def test_what_was_seen_after_a_cause_is_told_with_it_though_the_chain_ends_on_a_plan(solo):
    seen = "With the old key back, Gmail files them there just the same."
    solve(solo, PROBLEM, CAUSE, seen, "Next I will read the headers.")
    (entry,) = recalled(solo, PROBLEM)
    assert (entry["latest"], entry["later"]) == (CAUSE, seen)


def test_the_telling_words_of_a_long_thought_survive_the_cut(solo):
    session = chain(solo, PROBLEM, f"{PADDING} {CAUSE} {PADDING}")["sessionId"]
    assert recalled(solo, PROBLEM)[0]["latest"].startswith(CAUSE)

    record(solo, PROBLEM, "Publish the new key.")
    think(solo, f"{PADDING} Publishing the key did not help. {PADDING}", 3, sessionId=session)
    think(solo, f"{PADDING} The SPF record has 11 lookups.", 4, sessionId=session)
    assert recalled(solo, PROBLEM)[0]["later"].startswith("Publishing the key did not help.")


def test_the_problem_survives_a_long_opening(solo):
    session = chain(solo, "Let me think this through. " * 60 + PROBLEM)["sessionId"]
    assert PROBLEM in brief(solo, session, maxBytes=3_000)


@pytest.mark.parametrize(
    "dead_end",
    [
        "It is not DNS.",
        "Not the disk: it is idle.",
        "Not Redis, which answers in 1 ms.",
        "DNS is ruled out.",
        "Raising the timeout made no difference.",
        "The disk is idle, so that is not it.",
        "Ruled out the CDN, since it is stale even if we bypass it.",
        "The TLS warning was a red herring.",
    ],
)
def test_a_dead_end_is_only_the_sentence_that_rules_something_out(dead_end):
    assert conclusions.dead_ends(dead_end) == [dead_end]
    assert conclusions.dead_ends(f"The queue is long. {dead_end}\nIt drains at night.") == [
        dead_end
    ]


@pytest.mark.parametrize(
    "said",
    [
        "The autoscaler did not work because its role expired, and that is the root cause.",
        "The root cause is that the retry did not help.",
        "Not all webhooks are affected.",
        "Upgrading has no effect on the API.",
        "Not sure why this happens.",
        "It is not clear why.",
        "It is not the first outage.",
        "Not only that, it also leaks.",
        "We have not ruled out DNS.",
        "DNS hasn't been ruled out yet.",
        "I can't rule out DNS.",
        "Let me check that DNS is not the cause.",
        "If DNS is not the cause, the proxy is.",
        "Is DNS ruled out?",
        "The DNS warning is not a red herring.",
        "The firewall rules filter out UDP.",
        "The log says `retry did not help`.",
    ],
)
def test_a_doubt_a_plan_or_a_cause_is_no_dead_end(said):
    assert conclusions.dead_ends(said) == []


def test_a_dead_end_that_turns_out_to_be_the_cause_is_not_listed():
    assert labelled.derive([PROBLEM, "It is not DKIM.", CAUSE]).ruled_out == []


@pytest.mark.parametrize("count", [60, pytest.param(2_500, marks=pytest.mark.slow)])
def test_a_dead_end_is_in_the_brief_however_long_the_session_is(ana, count):
    said = [PROBLEM, *(f"Host {n} is idle." for n in range(count))]
    said[20] = "Ruled out the CDN."
    thoughts = [{"thought": each, "thoughtNumber": n} for n, each in enumerate(said, 1)]
    session = ana.call("import_session", content=json.dumps({"thoughts": thoughts}))["session_id"]

    assert said[20] in brief(ana, session)
    assert recalled(ana, PROBLEM)[0]["deadEnds"] == said[20]


@pytest.mark.parametrize(
    ("said", "tells"),
    [
        *((each, False) for each in ["", "N/A", "Not tested.", "I haven't run it.", "Will test."]),
        *((each, True) for each in ["No errors in 200 runs.", "Could not reproduce it since."]),
    ],
)
def test_saying_that_there_was_no_check_is_none(said, tells):
    assert conclusions.tells_of_a_check(said) == tells


@pytest.mark.parametrize("half", labelled.HALVES)
def test_no_labelled_correction_is_a_repeat(half):
    pairs = labelled.cases("repeats", half)
    assert [pair for pair in pairs if labelled.repeats(pair) and not pair["repeats"]] == []


def test_a_repeat_may_credit_its_source_and_end_on_a_plan():
    said = "According to the earlier session it is port 22, so I'll edit the deploy script."
    asked = "Which port does the vendor use?"
    assert repetition.repeats(said, "The vendor uses port 22.", asked)
    assert not repetition.repeats(f"{said} I'll try 2222.", "The vendor uses port 22.", asked)


@pytest.mark.parametrize(
    "said",
    [
        "Keep the partial index.",
        "Drop the partial index.\n\nResults:\n- Writes got slower",
        "Drop the partial index. That was wrong.",
    ],
)
def test_a_correction_in_plain_words_or_in_a_list_is_no_repeat(said):
    assert not repetition.repeats(said, "Drop the partial index.", "Why is the job slow?")


@pytest.mark.parametrize(
    "said", ["The user table has no index.", "next-auth drops it.", "The relay could not sign."]
)
def test_a_statement_that_starts_like_a_plan_is_none(said):
    assert answer(said) == said


def test_every_excerpt_is_its_authors_exact_words():
    for case in labelled.cases("chains", "development"):
        finding = labelled.derive(case["thoughts"])
        if finding.answer:
            assert finding.answer_text in finding.answer.content
            assert text.masked(finding.answer_text) in text.masked(finding.answer.content)


@pytest.mark.parametrize(
    "said",
    [
        "DNS cannot be ruled out.",
        "Todavía no descarté el DNS.",
        "Ainda não descartei o cache.",
        "是否可以排除缓存的问题还不清楚。",
        "Upgrading had no effect on the API.",
        "The migration changed nothing in the users table, as intended.",
        "The flag had no effect because it is read before the config loads.",
        "The lint rules out there are too strict.",
        "Not Found: the route /api/v2 returns 404.",
        "I thought the TTL was a red herring, but it is the cause.",
        "Earlier I ruled out DNS, but that was a mistake.",
        "Bypassing it rules out the CDN only for static assets.",
    ],
)
def test_a_denial_that_is_negated_limited_or_taken_back_is_no_dead_end(said):
    assert conclusions.dead_ends(said) == []


@pytest.mark.parametrize("guess", ["I suspect", "My first guess is that", "The user thinks"])
def test_a_guess_at_the_cause_does_not_outrank_what_was_found(guess):
    found = "DKIM fails because selector s2 is absent from DNS."
    thoughts = ["Mail to Gmail bounces.", f"{guess} the root cause is SPF.", found]
    assert labelled.derive(thoughts).answer_text == found


@pytest.mark.parametrize(
    ("cause", "ending"),
    [
        ("Die Ursache ist der rotierte DKIM-Schlüssel.", "Damit habe ich alles beisammen."),
        ("La causa es la clave DKIM rotada.", "Ya tengo todo claro."),
        ("La causa è la chiave DKIM ruotata.", "Ora ho il quadro completo."),
        ("La cause est la clé DKIM changée.", "Bon, j'ai tout ce qu'il faut."),
        ("Причина: ключ DKIM заменили.", "Всё понятно. Осталось написать ответ."),
    ],
)
def test_a_named_cause_outranks_a_sign_off_in_other_languages(cause, ending):
    assert labelled.derive(["Gmail: 550 5.7.26", cause, ending]).answer_text == cause


@pytest.mark.parametrize(
    ("said", "is_a_repeat"),
    [
        ("Based on the related session, the bastion is on port 22. I'll tell the user.", True),
        ("The answer is port 22, the standard SSH port, as Ana found earlier.", True),
        ("A teammate already worked this out: port 22. No need to investigate further.", True),
        ("So the bastion simply uses the default port, 22.", True),
        ("According to the earlier session it is port 22, which is blocked.", False),
        ("A teammate found port 22. That is outdated.", False),
        ("A teammate found port 22, but I get a reset.", False),
        ("Based on the related session I tried 22, and then 2222.", False),
        ("Port 22 is firewalled.", False),
    ],
)
def test_a_repeat_may_be_in_ordinary_words(said, is_a_repeat):
    told, asked = "The bastion listens on port 22.", "Which port does the bastion use for SSH?"
    assert repetition.repeats(said, told, asked) == is_a_repeat
