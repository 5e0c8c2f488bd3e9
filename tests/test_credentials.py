"""What is a credential, and what only looks like one."""

import base64
import functools
import html
import json
import random
import string
import subprocess
import sys
import uuid
from pathlib import Path
from urllib.parse import quote

import pytest

import thoughtline
from tests import credential_forms
from tests.harness import fakes
from tests.harness.fakes import HEX, noise
from thoughtline import credentials

CAPITALS = string.ascii_uppercase + "234567"
TOKENS = [
    ("Thoughtline token", "tl_" + noise(48, HEX)),
    *(("GitHub token", f"gh{letter}_" + noise(36)) for letter in "pousr"),
    ("GitHub token", "github_pat_" + noise(22) + "_" + noise(59)),
    ("GitLab token", "glpat-" + noise(20)),
    ("AWS key", "AKIA" + noise(16, CAPITALS)),
    ("AWS key", "ASIA" + noise(16, CAPITALS)),
    ("Google key", "AIza" + noise(35)),
    ("Google key", "GOCSPX-" + noise(28)),
    ("Google token", "ya29." + noise(90)),
    ("Slack token", "xoxb-" + noise(12, string.digits) + "-" + noise(24)),
    ("Slack token", "xapp-1-" + noise(40)),
    ("Stripe key", "sk_" + "live_" + noise(24)),
    ("Stripe key", "rk_" + "test_" + noise(99)),
    ("Stripe key", "whsec_" + noise(32)),
    ("Anthropic key", "sk-ant-" + "api03-" + noise(40) + "_" + noise(54)),
    ("OpenAI key", "sk-" + noise(48)),
    ("OpenAI key", "sk-proj-" + noise(70) + "-" + noise(85)),
    ("key", "sk-" + "ws-" + noise(12) + "." + noise(30)),
    ("OpenRouter key", "sk-or-v1-" + noise(64, HEX)),
    ("Hugging Face token", "hf_" + noise(34)),
    ("npm token", "npm_" + noise(36)),
    ("PyPI token", "pypi-Ag" + noise(150)),
    ("Docker token", "dckr_pat_" + noise(27)),
    ("SendGrid key", "SG." + noise(22) + "." + noise(43)),
    ("DigitalOcean token", "dop_v1_" + noise(64, HEX)),
    ("Shopify token", "shpat_" + noise(32, HEX)),
    ("Vault token", "hvs." + noise(90)),
    ("Atlassian token", "ATATT3" + noise(186)),
    ("private key", "AGE-SECRET-KEY-1" + noise(58, CAPITALS)),
    ("JWT", fakes.jwt()),
]
LOGIN = base64.b64encode(b"app:" + noise(9).encode()).decode()
IN_CONTEXT = [
    *(
        ("password", fakes.url("{}"), secret)
        for secret in (
            "hunter2",
            "1234",
            "p@ss!",
            "a/b+c=",
            "a#b?c",
            "a%40b",
            "$ecr3T!",
            "pässwort",
        )
    ),
    ("password", fakes.url("{}"), "TOPSECRET"),
    ("token", "Authorization: Bearer {}", "correct-horse-battery"),
    ("password", "rediss://:{}@cache:6379/0", noise(12)),
    ("password", "(https://ana@example.com:{}@git.example.com/a.git), ben@example.com", noise(12)),
    ("password", r'"amqp:\/\/app:{}@[::1]\/"', noise(12)),
    ("password", "jdbc:mysql://db/shop?user=app&password={}&ssl=true", "hunter"),
    ("password", "Server=db;User Id=sa;Password={};", noise(12)),
    ("password", "export PGPASSWORD='{}'", fakes.password()),
    ("password", "Authorization: Basic {}", LOGIN),
    ("password", "proxy-authorization: basic {}", LOGIN),
    ("token", 'curl -H "Authorization: Bearer {}" localhost', "abc123def"),
    ("token", '{{"authorization": "bearer {}"}}', str(uuid.uuid4())),
    ("token", "headers['Authorization'] = 'Token {}'", noise(40, HEX)),
    ("token", "İ AUTHORIZATION: Bearer {}.", noise(30, string.ascii_letters)),
    ("token", "Authorization:  Bearer  {}", noise(20) + "1"),
    ("key", "X-Api-Key: {}", noise(32, HEX)),
    ("token", "Bearer {}", noise(32, HEX)),
    ("token", "https://example.com/a?b=1&access_token={}#top", noise(32, HEX)),
    ("key", "aws_secret_access_key = {}", noise(40)),
    ("key", '"SecretAccessKey": "{}",', noise(20) + "/" + noise(19)),
    ("key", "AccountName=shop;AccountKey={};", noise(86) + "=="),
    ("token", "git clone https://{}@git.example.com/a.git", noise(32, HEX)),
    ("Discord webhook", "https://discord.com/" + "api/webhooks/123456789012345678/{}", noise(68)),
    ("Telegram token", "https://api.telegram.org/bot1234567890:{}/getMe", "AA" + noise(33)),
    ("Slack webhook", "https://hooks.slack.com/" + "services/T0123456/B0123456/{}", noise(24)),
]
ORDINARY = [
    f"Fixed in {noise(40, HEX)}, image sha256:{noise(64, HEX)}, request {uuid.uuid4()}.",
    f'"integrity": "sha512-{noise(86)}==", data:image/png;base64,{noise(4000)}',
    *map(fakes.url, ["${DB_PASSWORD}", "${PW:-none}", "$PGPASS", "$(cat pw)", "{password}"]),
    *map(fakes.url, ["{{db.password}}", "<password>", "%s", "%(pw)s", "%PW%", "****", "xxx"]),
    *map(fakes.url, ["password", "PASSWORD", "YOUR_DB_PASSWORD", "app", "#{pw}", "...", "$pw2"]),
    "https://host:8443/@scope/pkg http://localhost:3000,ana@example.com http://h:${PORT}/a@b",
    "http://[::1]:8080/a@b ssh://git@host:22/a.git git@host:a/b.git mailto:ana@example.com",
    f"docker://node:22@sha256:{noise(64, HEX)} http://host:port/@ana",
    "Authorization: Bearer ${TOKEN}; Authorization: Bearer <token>; Authorization: Bearer $TOKEN",
    "Authorization: Bearer YOUR_API_TOKEN_V2, authorization: bearer authentication fails",
    'headers = {"Authorization": f"Bearer {token}"}; authorization = request.headers.authorization',
    "authorization = buildOAuth2AuthorizationHeader(user); authorization: oauth2_header_value",
    "Basic authentication, Basic Multilingual Plane, Authorization: Basic credentials",
    'connect(password=password2); password = os.environ["DB_PASSWORD"]; DB_PASSWORD=${SECRET_2}',
    "?password={password}&access_token=ACCESS_TOKEN_GOES_HERE DB_PASSWORD=read_secret2(path)",
    "ghp" + "_" + "x" * 36 + " sk-ant-your-api-key-goes-right-here sk-learn ghp_ tl_ tokens",
    f"task-{noise(32, HEX)} risk_test_{noise(24)} npm_config_registry hf_hub_download ASIAPACIFIC",
    f"A key starts with {fakes.key_line('BEGIN')} and ends with {fakes.key_line('END')}.",
    f"-----BEGIN PUBLIC KEY-----\n{noise(64)}\n-----END PUBLIC KEY-----",
    f"cursor=eyJ{noise(40)}. Then the next page.",
]


def masked(text, name=""):
    return credentials.masked(text, credentials.find(text, name))


def test_a_token_is_masked_wherever_it_stands():
    for kind, token in TOKENS:
        for frame in ("{}", "It is {}.", "KEY={}\n", "`{}`", r'"a\n{}"', "a%3D{}&b", "密钥{}是"):
            assert masked(frame.format(token)) == frame.format(f"[masked {kind}]"), (kind, frame)


def test_terminal_colours_hide_no_credential():
    for kind, frame, secret in [*((kind, "{}", token) for kind, token in TOKENS), *IN_CONTEXT]:
        red = frame.replace("{}", "\x1b[31m{}\x1b[0m")
        assert masked(red.format(secret)) == red.format(f"[masked {kind}]")
    for shown in (
        "\x1b[01;31m\x1b[KDB_PASSWORD\x1b[m\x1b[K={}\n",
        '\x1b[34m"password"\x1b[0m: \x1b[32m"{}"\x1b[0m\n',
    ):
        once = masked(shown.format("hunter2") + shown.format("hun\x1b[1mter2"))
        assert once == masked(once) == shown.format("[masked password]") * 2


def test_only_the_secret_part_of_a_url_or_header_is_masked():
    for kind, frame, secret in IN_CONTEXT:
        once = masked(frame.format(secret))
        assert once == frame.format(f"[masked {kind}]")
        assert masked(once) == once


def test_a_token_in_a_url_or_header_is_named_by_its_format():
    token = fakes.github_token()
    for frame in (fakes.url("{}"), "Authorization: Bearer {}", "https://{}@example.com"):
        assert masked(frame.format(token)) == frame.format("[masked GitHub token]")


@pytest.mark.parametrize("kind", ["", "RSA ", "OPENSSH ", "ENCRYPTED "])
def test_a_private_key_is_masked_however_it_was_pasted(kind):
    key = fakes.private_key(kind)
    encrypted = fakes.private_key(kind, ["Proc-Type: 4,ENCRYPTED", "DEK-Info: AES-128-CBC,0F", ""])
    for pasted in (
        key,
        encrypted,
        key.rpartition("\n")[0],
        json.dumps(key)[1:-1],
        *(key.replace("\n", between) for between in ("\r\n", " ", "", "\n> ", '\\n" +\n  "')),
    ):
        assert masked(f"Use {pasted}\nfor the bastion.") == (
            "Use [masked private key]\nfor the bastion."
        )


@pytest.mark.parametrize("value", ["hunter2", "S3cr3t!Pass", "my-s3cret-pw", noise(32, HEX)])
def test_a_value_is_masked_by_its_name_in_any_syntax_and_nothing_else_is(value):
    for form in credential_forms.NAMED:
        once = masked(form.replace("§", value))
        assert credentials.MARKER.sub("§", once) == form
        assert masked(once) == once


def test_a_plain_word_is_masked_where_it_can_only_be_a_literal():
    for form in ("password: {}", "DB_PASSWORD={}", "api_key = '{}'", "mysql --password={} shop"):
        assert "swordfish" not in masked(form.format("swordfish"))
    for form in ("connect(password={})", "    password = {}", "So the password: {} knows it."):
        assert not credentials.find(form.format("swordfish"))
    assert masked('passphrase = "correct horse battery"') == 'passphrase = "[masked password]"'


def test_generated_passwords_are_masked_whole():
    chance = random.Random(20)
    for _ in range(200):
        value = "aB3" + "".join(chance.choices(fakes.ALPHANUMERIC + "!@#$%^*+/=(", k=17))
        for form in ("DB_PASSWORD={}\nDB_USER=app", '{{"secret": "{}"}}'):
            assert credentials.MARKER.sub("§", masked(form.format(value))) == form.format("§")


@pytest.mark.parametrize("value", ["k9;,Xq2&Lp7z", "Zr4&&u8Q!w|T3", "p7,G2x:N;q5=Wd", ",qLK7j&iP3"])
def test_separators_inside_a_generated_password_do_not_end_it(value):
    for form in ("password: §", "PGPASSWORD=§ psql", "Pwd=§;Encrypt=yes", "{'password': '§'}"):
        assert credentials.MARKER.sub("§", masked(form.replace("§", value))) == form


def test_a_password_of_joined_words_is_told_from_a_variable():
    for value in ("my_secret_pw", "purple_monkey_dishwasher", "superSecretPassword"):
        for form in ("  password: {}", "I set password={} there.", "spring.datasource.password={}"):
            assert masked(form.format(value)) == form.format("[masked password]")
        assert not credentials.find(f"connect(password={value})")
    assert not credentials.find("password: db_password\npassword=hashedPassword")


def test_a_value_is_judged_by_the_key_that_it_is_stored_under():
    for name in ("database.password", "stripe.api.key", "shop.dbPassword.prod"):
        assert credentials.MARKER.fullmatch(masked("hunter2", name))
    assert masked("hunter2 (until May)", "db.password") == "[masked password] (until May)"
    for said in ("Kept in Vault under db/prod", "${DB_PASSWORD}", "rotated monthly", "12", ""):
        assert masked(said, "db.password") == said
    for name in ("db.password_file", "cache.key", "auth.client_id", "key", ""):
        assert not credentials.find(noise(20), name)


def test_the_prose_after_a_cut_off_key_stays():
    start = "\n".join(fakes.private_key().splitlines()[:3])
    for prose in (
        "The chain is wrong. " * 235 + "It ends at -----END CERTIFICATE----- too early.",
        f"It should end with {fakes.key_line('END')}, and does not.",
        f"{noise(40, HEX)} is the commit.",
        "NullPointerException follows.",
        "timeout=30 fails.",
    ):
        assert masked(f"{start}\n{prose}") == f"[masked private key]\n{prose}"
    mention = f"{fakes.key_line('BEGIN')}\nNote: internationalization {fakes.key_line('END')}"
    assert masked(mention) == mention


def test_a_key_with_other_text_between_its_lines_loses_only_its_own():
    lines = fakes.private_key().splitlines()
    logged = masked("\n".join(f"app | {line}" for line in lines))
    assert logged.count("app | ") == len(lines)
    assert not any(line in logged for line in lines[1:-1])
    assert masked("\n".join([*lines[:3], "and then the rest", *lines[3:]])) == (
        "[masked private key]\nand then the rest\n[masked private key]"
    )


def test_a_credential_is_found_once_wherever_it_lies_in_a_long_text():
    said = f"{fakes.private_key()} password={fakes.password()} "
    for before in range(0, len(said), 100):
        lead = "." * (credentials.WINDOW_CHARS - before) + " "
        assert masked(lead + said) == f"{lead}[masked private key] password=[masked password] "


def test_it_needs_only_the_standard_library():
    script = "import sys; known = set(sys.modules); import thoughtline.credentials; "
    script += "print(*{name.partition('.')[0] for name in set(sys.modules) - known})"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert set(loaded) - sys.stdlib_module_names == {"thoughtline"}


def test_ordinary_text_and_code_stay_as_they_are():
    assert [text for text in ORDINARY + credential_forms.HARMLESS if credentials.find(text)] == []
    assert not credentials.find(quote(" ".join(ORDINARY)))


def test_our_own_source_and_docs_raise_no_alarm():
    package = Path(thoughtline.__file__).parent
    paths = [*package.rglob("*.py"), *Path(__file__).parents[1].glob("docs/*.md")]
    assert len(paths) > 200
    assert [path for path in paths if credentials.find(path.read_text())] == []


@pytest.mark.parametrize("encode", [html.escape, functools.partial(quote, safe="")])
@pytest.mark.parametrize(
    "form",
    [
        "postgres://app:{}@db.internal/shop",
        "https://x.test/login?password={}&user=bob",
        '{{"password": "{}", "user": "bob"}}',
        "<password>{}</password>",
        "Authorization: Bearer {} (expired)",
    ],
)
def test_a_credential_is_found_in_text_that_was_encoded_for_a_url_or_a_page(form, encode):
    secret = noise(14) + "+" + noise(14)
    written = f"\x1b[31mFailed:\x1b[0m {encode(form.format(secret))} (100%25 sure)"
    assert [written[start:end] for start, end, _ in credentials.find(written)] == [encode(secret)]
