"""Finds credentials that have no name beside them: by their format, or by their place in a command.

No pattern can read an unbounded stretch of text twice, so the cost is linear in the text's length.
"""

import base64
import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from thoughtline.credentials import values
from thoughtline.credentials.values import Look


class _Rule(NamedTuple):
    kind: str
    pattern: re.Pattern[str]
    """The credential is its group `secret`, or else the whole match."""
    is_real: Callable[[str], object]


_WORDS = re.compile(r"(?:[a-z]+|[A-Z]+)[0-9]?(?:[-_.](?:[a-z]+|[A-Z]+)[0-9]?){2,}")


def _is_filled_in(value: str) -> bool:
    return not values.is_placeholder(value)


def _is_not_an_example(token: str) -> bool:
    return "xxxxxxxx" not in token.lower() and not _WORDS.fullmatch(token)


def _is_random(value: str) -> bool:
    return values.is_random(value) and _is_not_an_example(value)


def _is_no_word(value: str) -> bool:
    """For a password in a command, which could as well be the next word of a sentence."""
    return values.look(value, values.Name("password", Look.NAME, frozenset())) >= Look.WORD


def _is_a_login(encoded: str) -> bool:
    try:
        login = base64.b64decode(encoded.rstrip("=") + "==").decode()
    except ValueError:
        return False
    return ":" in login and login.isprintable()


def _token(
    kind: str, prefix: str, body: str, is_real: Callable[[str], object] = _is_not_an_example
) -> _Rule:
    """A token starts a word, or follows an escape such as \\n or %3D."""
    starts = rf"(?<![A-Za-z0-9]{prefix})|(?<=\\[nrt]{prefix})|(?<=%[0-9A-F]{{2}}{prefix})"
    return _Rule(kind, re.compile(f"{prefix}(?:{starts}){body}", re.ASCII), is_real)


def _in_context(kind: str, pattern: str, is_real: Callable[[str], object]) -> _Rule:
    return _Rule(kind, re.compile(pattern, re.ASCII), is_real)


_JWT = (
    r"eyJ(?:(?<!\weyJ)|(?<=\\[nrt]eyJ)|(?<=%[0-9A-F]{2}eyJ)|(?<=_eyJ))"
    r"[\w-]{8,}+(?:\.[\w-]*+){0,4}(?<!\.)"
)
# The part of a URL before its host. A password may hold any of @, / and #, but a port is none.
_URL_PASSWORD = (
    r""":\\?/\\?/(?P<user>[^\s:/?#"<>\\]{0,128}+|<[\w-]{1,40}>):"""
    r"(?!(?P=user)@|(?:[0-9]*|port|PORT|\$\w+|\$?\{\w+\})[/?#,;)\\]|[0-9a-fA-F:]{1,40}\])"
    r"""(?P<secret>[^\s@"`]{1,256}+(?:@[^\s@"`/?,;]{0,64}+(?=@)){0,4})"""
    r"@(?=[\w\[$%{</])(?!sha256:)"
)
_QUOTE = r"""(?P<quote>["'])?"""
_SECRET = r"""(?P<secret>(?(quote)[^"'\n\\]{3,200}+|[^\s"'`\\]{3,200}(?<![.,;)])))"""
_ARGUMENT = _QUOTE + _SECRET
_LOGIN = rf"{_QUOTE}[\w.@$-]{{0,64}}+:{_SECRET}"
# What parts a command's words: in a shell, or in a list of them, as errors and YAML have it.
_GAP = r"""(?:["'], ?["']|(?: \\\n|\n {0,40}+- ) {0,40}+| )"""
# The rest of a command, also over continued lines, up to an option's dash.
_OPTIONS = rf"(?:{_GAP}(?:[^\n|;&]|\n(?<=\\\n)){{0,200}}?)??{_GAP}-"
_PASSWORD_PLACES = (
    rf"m(?:ysql|ariadb)[\w-]{{0,10}}{_OPTIONS}p{_ARGUMENT}",
    rf"(?:sshpass|login|mongo\w{{0,8}}){_OPTIONS}p{_GAP}{_ARGUMENT}",
    rf"redis-cli{_OPTIONS}a{_GAP}{_ARGUMENT}",
    rf"masterauth{_GAP}{_ARGUMENT}",
    rf"gh secret set{_OPTIONS}(?:b|-body)(?:=|{_GAP}){_ARGUMENT}",
    rf"htpasswd -[a-zA-Z]{{0,4}}b[a-zA-Z]{{0,4}}(?: [\w./~@-]{{1,200}}+){{1,2}} {_ARGUMENT}",
    rf"sqlcmd{_OPTIONS}P{_GAP}{_ARGUMENT}",
    rf"ldap[a-z]{{3,6}}{_OPTIONS}w{_GAP}{_ARGUMENT}",
    rf"-password(?= \\\n|\n +- ){_GAP}(?!-){_ARGUMENT}",
    rf"echo (?:-n )?{_ARGUMENT}.? ?\| ?(?:sudo -S|[^\n|;&]{{0,200}}--password-stdin)",
    rf"echo {_LOGIN}.? ?\| ?(?:sudo )?chpasswd",
    rf"ConvertTo-SecureString (?:-String )?(?!-){_ARGUMENT}",
    rf"""(?:IDENTIFIED (?:WITH \w{{1,40}} )?BY |identified by (?=["'])){_ARGUMENT}""",
    r"""(?:uth ?=? ?|login|Credential)\(["'][^"'\n]{1,64}["'], ?"""
    r"""["'](?P<secret>[^"'\n]{3,200})["']\)""",
    # Connections that are no URL: Go's for MySQL, Oracle's, and a line of `.pgpass`.
    r":(?<=\w:)(?P<secret>[^\s:]{3,200})@(?:tcp|unix)\(",
    r"(?:sqlplus (?:-\w )?|oracle:thin:)\w{1,64}/(?P<secret>[^\s@]{3,200})@",
    r":[56]432:[a-zA-Z_*][\w-]{0,63}:[a-zA-Z_*][\w.@-]{0,63}:(?P<secret>\S{3,200})",
    r'variable "\w{0,60}(?:password|secret|token)" \{[^{}]{0,300}?default {1,20}= '
    r'"(?P<secret>[^"\n]{3,200})"',
)

# Each starts with literal text, which `re` finds quickly. So `Basic` is matched from its `asic`.
_RULES = (
    _token("private key", "AGE-SECRET-KEY-1", r"[A-Z0-9]{58}"),
    _token("Thoughtline token", "tl_", r"(?:[a-z]{1,10}_)?[0-9a-f]{48,}"),
    _token("GitHub token", "gh[opsru]_", r"[A-Za-z0-9]{30,}"),
    _token("GitHub token", "github_pat_", r"\w{36,}"),
    _token("GitLab token", "gl", r"(?:pat|ptt|dt|rt|cbt|oas)-[\w-]{20,}(?:\.[0-9a-z.]{8,12}\b)?"),
    _token("AWS key", "A[KS]IA", r"[A-Z0-9]{16}(?![A-Za-z0-9])"),
    _token("Google key", "AIza", r"[\w-]{35,}"),
    _token("Google key", "GOCSPX-", r"[\w-]{24,}"),
    _token("Google token", r"ya29\.", r"(?:\w\.)?[\w-]{30,}"),
    _token("Slack token", "x(?:ox[abeprs]|app)-", r"[A-Za-z0-9-]{16,}"),
    _token("Stripe key", "sk_", r"(?:live|test)_[A-Za-z0-9]{20,}"),
    _token("Stripe key", "rk_", r"(?:live|test)_[A-Za-z0-9]{20,}"),
    _token("Stripe key", "whsec_", r"[A-Za-z0-9]{32,}"),
    _token("Anthropic key", "sk-ant-", r"[\w-]{24,}"),
    _token("OpenAI key", "sk-", r"(?:(?:proj|svcacct|admin)-[\w-]{24,}|[A-Za-z0-9]{20,})"),
    _token("OpenRouter key", "sk-or-v1-", r"[0-9a-f]{64}"),
    _token("key", "sk-", r"(?=[\w.-]{20})[\w-]++(?:\.[\w-]{8,}+|\.[\w-]++(?=\.\w))*+", _is_random),
    _token("Hugging Face token", "hf_", r"[A-Za-z0-9]{34,}"),
    _token("npm token", "npm_", r"[A-Za-z0-9]{36,}"),
    _token("PyPI token", "pypi-Ag", r"[\w-]{50,}"),
    _token("Docker token", "dckr_[op]at_", r"[\w-]{24,}"),
    _token("SendGrid key", r"SG\.", r"[\w-]{20,24}\.[\w-]{39,}"),
    _token("DigitalOcean token", "do[opr]_v1_", r"[0-9a-f]{64}"),
    _token("Shopify token", "shp(?:at|ca|pa|ss)_", r"[0-9a-fA-F]{32}"),
    _token("Vault token", r"hv[bs]\.", r"(?=[a-z_]{0,23}[A-Z0-9])[\w-]{24,}"),
    _token("Atlassian token", "ATATT3", r"[\w=-]{100,}"),
    _in_context(
        "Slack webhook",
        r"hooks\.slack\.com/services/T\w{6,14}/B\w{6,14}/(?P<secret>[A-Za-z0-9]{20,})",
        _is_not_an_example,
    ),
    _in_context(
        "Discord webhook",
        r"discord(?:app)?\.com/api/webhooks/[0-9]{15,22}/(?P<secret>[\w-]{40,})",
        _is_not_an_example,
    ),
    _in_context(
        "Telegram token", r":(?<=[0-9]{8}:)(?P<secret>AA[\w-]{33})(?![\w-])", _is_not_an_example
    ),
    _in_context("JWT", _JWT, lambda token: token.count(".") >= 2),
    _in_context("password", _URL_PASSWORD, _is_filled_in),
    _in_context(
        "password", r"asic (?<=[Bb]asic )(?P<secret>[A-Za-z0-9+/]{4,}+={0,2})", _is_a_login
    ),
    _in_context("token", r"Bearer (?P<secret>[\w.~+/=-]{20,})(?<!\.)", _is_random),
    _in_context(
        "token", r"[?&](?:key|sig|[\w-]{0,10}Signature)=(?P<secret>[\w%+/=-]{20,})", _is_random
    ),
    _in_context(
        "token",
        r"ookie: (?:[^\n]{0,200}?[ ;])?[\w.-]{0,20}(?i:sess|sid)\w{0,20}="
        r"(?P<secret>[\w%.+/=-]{16,})(?<!\.)",
        _is_random,
    ),
    _in_context(
        "password",
        rf"curl{_OPTIONS}(?:[a-zA-Z]{{0,4}}[uU]{_GAP}?|-(?:proxy-)?user(?:=|{_GAP})){_LOGIN}",
        _is_filled_in,
    ),
    _in_context("token", r"://(?P<secret>[\w-]{20,256}+)@", _is_random),
    *(_in_context("password", pattern, _is_no_word) for pattern in _PASSWORD_PLACES),
)
# Every rule needs one of these, so plain prose, ids and names are spared them all.
_HINTS = (
    "=",
    ":/",
    ":\\/",
    "asic ",
    " -",
    " '",
    ' "',
    "@",
    "432:",
    " BY ",
    "masterauth",
    "chpasswd",
    '","',
    "','",
)
_LONG_WORD = re.compile(r"[\w.~+/-]{16}", re.ASCII)


def find(text: str) -> Iterator[tuple[int, int, str]]:
    if any(map(text.__contains__, _HINTS)) or _LONG_WORD.search(text):
        for kind, pattern, is_real in _RULES:
            for match in pattern.finditer(text):
                start, end = match.span(pattern.groupindex.get("secret", 0))
                if is_real(text[start:end]):
                    yield start, end, kind
