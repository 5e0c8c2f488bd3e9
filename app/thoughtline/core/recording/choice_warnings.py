"""Tells the caller when the session for its thought was not the only one that could be meant."""

from thoughtline.core import text
from thoughtline.core.recording.calls import Call
from thoughtline.core.recording.session_choice import Choice, Reason
from thoughtline.core.sessions import private_work, word_samples
from thoughtline.core.sessions.chains import SessionChain

OTHERS_NAMED = 3
TITLE_CHARS = 40


def of_choice(call: Call, choice: Choice) -> list[str]:
    if choice.passed_over:
        return [private_work.kept_out_of(choice.passed_over.session)]
    if choice.reason is Reason.RETRY and call.thought.is_opening and not call.is_conversation_known:
        return ["If another chat sent this opening too, reword it to get a sessionId of your own."]
    doubt = _doubt(call, choice)
    return [f"{doubt} If that is wrong, repeat the call with the right sessionId."] if doubt else []


def _doubt(call: Call, choice: Choice) -> str | None:
    number = call.thought.number
    others = ", ".join(
        f"{other.session.id} {text.quoted(other.session.title, TITLE_CHARS)}"
        for other in choice.others[:OTHERS_NAMED]
    )
    if choice.target is None:
        if others:
            return f"Thought {number} starts a new session, and does not continue {others}."
        if choice.reason is Reason.NO_CANDIDATE and number:
            return "There was no session to continue, so this thought starts one."
        return None
    session, chain, _ = choice.target
    title = text.quoted(session.title, TITLE_CHARS)
    if choice.reason is Reason.UNEXPECTED_NUMBER and number:
        expected = f"{title}, which expected {chain.next_number}"
        if others:
            return f"No sessionId: guessed {expected}, but thought {number} also fits {others}."
        return f"No session expected thought {number}, so it continues {expected}."
    if others:
        return f"No sessionId: guessed {title}, but this also fits {others}."
    if call.thought.is_opening and choice.reason is not Reason.RETRY:
        return _of_opening(call, choice.target, title)
    has_ended = choice.reason is Reason.MATCHED and chain.finished and not chain.fresh
    if has_ended and not word_samples.count_shared(session, call.words):
        return f"No sessionId: this continues {title}, whose chain had ended."
    return None


def _of_opening(call: Call, target: SessionChain, title: str) -> str | None:
    """An opening that starts no session may be that of another chat."""
    session, chain, _ = target
    if chain.fresh:
        is_opened_here = chain.connection == call.connection and not chain.was_resumed
        is_doubtful = not (is_opened_here or call.is_conversation_known)
    else:
        is_sure = call.is_conversation_known and call.thought.number == 1
        is_doubtful = not (is_sure or word_samples.count_shared(session, call.words))
    doubt = f"No sessionId: thought {call.thought.number} continues {title}, and starts no session."
    return doubt if is_doubtful else None
