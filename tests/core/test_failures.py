"""What went wrong in a text, apart from its scaffolding."""

import textwrap

import pytest

from thoughtline.core import failures, same_error

PYTHON = """Traceback (most recent call last):
  File "/home/ana/shop/app.py", line 14, in <module>
    raise ValueError(f"Error: {event['tenant']}")
                               ~~~~~^^^^^^^^^^
KeyError: 'tenant'"""
JAVA = """Exception in thread "main" java.lang.IllegalStateException: startup failed
\tat com.acme.App.main(App.java:9)
Caused by: java.lang.ClassNotFoundException: org.postgresql.Driver
\tat java.base/java.lang.Class.forName(Class.java:375)
\t... 1 more"""
PYTEST = """_______________ test_refund _______________

    def test_refund():
        ''':raises ValueError: if it was paid out'''
>       assert refund().status_code == 200
E       assert 404 == 200

test_a.py:5: AssertionError
FAILED test_a.py::test_refund - assert 404 == 200"""
JEST = """FAIL ./a.test.js
  ● cart › weighs

    expect(received).toBe(expected)

    Expected: "kg"
    Received: "g"

    > 3 |   expect(unit).toBe('kg');
        |                ^"""
TAP = """not ok 1 - sorts
  error: |-
    Expected values to be strictly equal:

    'a' !== 'b'
  code: 'ERR_ASSERTION'"""
HANDLING = "During handling of the above exception, another exception occurred:"
LOG = "2031-03-04 10:15:02,113 INFO worker 7 picked up a job\n"
QUESTION = "why do our 500 responses have no CORS headers?"


@pytest.mark.parametrize(
    ("said", "error"),
    [
        (PYTHON, "KeyError: 'tenant'"),
        (PYTHON.replace("\n", "\r\n"), "KeyError: 'tenant'"),
        (LOG * 900 + PYTHON + "\n" + LOG * 900, "KeyError: 'tenant'"),
        (JAVA, "ClassNotFoundException: org.postgresql.Driver"),
        ('  File "a.py", line 2, in f\n    get()\nshop.Order.Gone: no order', "Gone: no order"),
        ('  File "a.py", line 2\n    assert total\nAssertionError', "AssertionError: assert total"),
        ("E       KeyError: 'tenant'\n\ntests/test_a.py:3: KeyError", "KeyError: 'tenant'"),
        (
            "\x1b[31mError: ENOENT: open 'C:\\Users\\ana\\.env'\x1b[0m\n    at f (C:\\a.js:1:2)",
            "Error: ENOENT: open '.env'",
        ),
        (
            "panic: send on closed channel\n\ngoroutine 7 [running]:",
            "panic: send on closed channel",
        ),
        ("./main.go:5:2: undefined: newClient", "undefined: newClient"),
        (
            "src/a.ts(3,7): error TS2304: Cannot find name 'x'.",
            "error TS2304: Cannot find name 'x'.",
        ),
        (
            "A.java:3: error: cannot find symbol\n  x = y;\n      ^\n  symbol:   variable y",
            "error: cannot find symbol, symbol: variable y",
        ),
        ("thread 'main' panicked at src/main.rs:2:5:\nno such tenant", "panic: no such tenant"),
        (PYTEST, "assert 404 == 200 · test_refund"),
        (PYTEST.replace("assert 404 == 200", "fixture 'db' not found"), "fixture 'db' not found"),
        ("FAILED t/test_a.py::test_tax - assert 1 == 2", "assert 1 == 2 · test_tax"),
        (f"ERROR: test_a (t.Cart.test_a)\n-----\n{PYTHON}", "KeyError: 'tenant'"),
        (JEST, 'expect(received).toBe(expected) Expected: "kg" Received: "g" · cart › weighs'),
        (
            "FAIL a.js\n  ● Test suite failed to run\n\n    Cannot find module 'x'\n\n    > 1 | y",
            "Cannot find module 'x'",
        ),
        (TAP, "error: Expected values to be strictly equal: 'a' !== 'b' · sorts"),
        (
            "--- FAIL: TestSlug (0.00s)\n    a_test.go:4: got a, want b\nFAIL",
            "got a, want b · TestSlug",
        ),
        ("    a_test.go:2: up\n--- PASS: TestA\n    a_test.go:4: no rows\n--- FAIL: B", "no rows"),
        ("ERROR app.py cannot bind", "app.py cannot bind"),
        ("psycopg.errors.DeadlockDetected: on orders", "DeadlockDetected: on orders"),
        (
            "  + Exception Group Traceback (most recent call last):\n"
            "  | ExceptionGroup: unhandled errors (1 sub-exception)\n  +-+---- 1 ----\n"
            + textwrap.indent(PYTHON, "    | "),
            "KeyError: 'tenant'",
        ),
        (f"{PYTHON}\n\n{HANDLING}\n\nOSError: disk full", "OSError: disk full"),
        ("ValidationError: 1 for Cart\nqty\n  Field required", "ValidationError: 1 for Cart: qty"),
        ("Error response from daemon: no space left", "Error response from daemon: no space left"),
        ("level=error msg=disk-full", "msg=disk-full"),
        ("bash: line 1: pnpm: command not found", "pnpm: command not found"),
        (
            "2031-03-04T10:15:02Z ERROR job 0b8f3a52-77c1-4b7e-9d55-3f2a1c9e8d10 has no owner",
            "job has no owner",
        ),
        ("Sentry shows `KeyError: 'tenant'` for old events.", "KeyError: 'tenant'"),
        ("We get KeyError: 'tenant' when an old event comes.", "KeyError: 'tenant'"),
    ],
    ids=lambda value: value[-20:],
)
def test_the_root_cause_comes_first_without_its_scaffolding(said, error):
    assert failures.read(said).errors[0] == error


@pytest.mark.parametrize(
    "said",
    [
        "",
        "12 passed, 0 errors in 0.4s",
        "try:\n    load()\nexcept KeyError:\n    raise ValueError('x')",
        "src/app.py:12:def handle_error(event):",
        "main.c:3:5: warning: unused variable 'x'",
        "make: *** [Makefile:3: all] Error 1",
        "error: could not compile `shop` due to 1 previous error",
        "10:15:02 INFO org.acme.OrderService: started",
        "FAILED test_a.py::test_tax - TypeError: can only...",
        LOG * 3,
    ],
)
def test_other_output_holds_no_error(said):
    assert failures.read(said).errors == []


@pytest.mark.parametrize(
    "output",
    [LOG, "GET /health 200 3ms\n", "Collecting requests from the index\n", PYTHON + "\n"],
    ids=["log", "terse", "alike", "traceback"],
)
@pytest.mark.parametrize("layout", ["{0}{1}", "{1}\n{0}", "{0}{1}\n{0}", "```\n{0}```\n{1}"])
def test_the_prose_is_found_wherever_it_stands(output, layout):
    assert failures.read(layout.format(output * 45, QUESTION)).prose == QUESTION


@pytest.mark.parametrize(
    "said",
    [
        "Checkout is slow.\n\n- It began on Monday\n- v2.1\n\nThe pool is fine.",
        "The pool is small.\nThe disk is fine.\nThe cache is cold.\nThe queue is long.",
        "The error: nobody closes the reader.",
        "Options:\n  ● Keep the old cache\n  ● Move it to Redis\nWhich is best?",
        "数据库连接池耗尽。\n请求全部超时。\n为什么？\n重试泄漏了连接。",
    ],
)
def test_a_text_with_no_paste_stays_as_it_is(said):
    assert failures.essence(said) == said


@pytest.mark.parametrize(
    ("one", "other", "is_same"),
    [
        (PYTHON, "KeyError: 'tenant'", True),
        (PYTHON, "KeyError: 'tenant_id'", False),
        (JAVA, JAVA.replace("startup failed", "no context"), True),
        (JAVA, JAVA.replace("postgresql", "sqlite"), False),
        ("IndexError: row 5 of job-7f3a", "IndexError: row 91 of job-11c2", True),
        ("Error: failed with status code 404", "Error: failed with status code 500", False),
        ("a.c:1:2: error: expected ';' here", "b.c:3:4: error: expected ‘)’ here", False),
        ("ImportError: No module named 'h5py'", "ImportError: No module named 'yaml'", False),
        ("Error: no table 's3_files' here", "Error: no table 'i18n_keys' here", False),
        ("KeyError: no row 7", "KeyError: no row called total", False),
        ("OSError: cannot lock tmpk_jxab", "OSError: cannot lock tmp8w2q0z", True),
        ("Error: ECONNREFUSED to ::1:5432", "Error: ECONNREFUSED to ::1:6379", False),
        ("Error: address in use :::3000", "Error: address in use :::8080", True),
        (PYTEST, PYTEST.replace("test_a.py:5", "t/test_b.py:71"), True),
        (PYTEST, PYTEST.replace("test_refund", "test_login"), False),
        (PYTEST, PYTEST.replace("404", "500"), False),
        (JEST, JEST.replace("weighs", "ships"), False),
        ("ImportError: No module named 'a'", "ImportError: No module named 'a.b'", False),
        ('ERROR:  relation "a" is missing', 'db.errors.TableError: relation "a" is missing', True),
    ],
)
def test_an_error_is_the_same_only_with_the_same_subject(one, other, is_same):
    assert same_error.among(failures.read(one).errors, failures.read(other).errors) == is_same
