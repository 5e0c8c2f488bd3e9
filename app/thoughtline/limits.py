"""The limits on what a caller may send and a session may hold."""

MAX_STEP_CHARS = 100_000
MAX_TITLE_CHARS = 500
MAX_BRANCH_NAME_CHARS = 1_000
MAX_REFERENCE_CHARS = MAX_BRANCH_NAME_CHARS + 20
MAX_PROJECT_CHARS = 200
MAX_SOURCES = 20
MAX_STEPS = 20_000
MAX_BRANCHES = 1_000
MAX_NUMBER = 2**53 - 1
MAX_REQUEST_BYTES = 20 * 2**20
MAX_JSON_DEPTH = 64
MAX_JSON_VALUES = 500_000
MAX_REASON_CHARS = 1_000
PROMPT_CHARS = 2_000
"""How much of a prompt a hook sends and reads. A long paste would mention every key."""
