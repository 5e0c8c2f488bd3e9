"""The tags in which clients give a model text that the user did not type."""

import re

REMINDER = "Thoughtline has no finding for your work in session"
"""The start of our request at the end of a turn, which Gemini sends back as a prompt."""

_NAMES = "hook_context|system-reminder|task-notification|ide_opened_file|ide_selection"
_NOT_TYPED = re.compile(
    rf"<({_NAMES})\b[^<>]*>.*?(?:</\1\s*>|\Z)|--- Content from referenced files ---.*"
    rf"|{REMINDER}[^\n]*",
    re.DOTALL,
)
# Models read a tag loosely, so its spacing, case and joining do not matter.
_TAG = re.compile(
    rf"<(?=(?:[\s/]|\\[nrt]){{0,20}}(?:{re.sub('[-_]', '.{0,2}', _NAMES)}))", re.IGNORECASE
)


def typed(prompt: str) -> str:
    """The prompt, without what the client or other hooks have added to it."""
    return _NOT_TYPED.sub("\n\n", prompt)


def escaped(said: str) -> str:
    """Text that can open or close no tag at all. JSON keeps its value."""
    return said.replace("<", "\\u003c")


def defused(said: str) -> str:
    """Text of the same length that has none of these tags, and keeps any others."""
    return _TAG.sub("[", said)
