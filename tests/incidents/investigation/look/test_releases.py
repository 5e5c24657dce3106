import os

import pytest
from hypothesis import given
from hypothesis import strategies as st

from aiops.core.redaction.code import code_lines
from aiops.integrations.hosts.calls import shown_path
from aiops.integrations.hosts.onhost.release_files import changed_files
from incidents.investigation.look.explanation import Explanation
from incidents.investigation.look.question import ChangedFile
from incidents.investigation.look.releases import contents
from incidents.investigation.look.sight import Sight
from incidents.investigation.look.signs import Harm
from incidents.investigation.look.telling import tell
from tests.support.looks import CALLS, ONSET, blamed, finding, looked, process, repeated, server

APP = 'def find(key):\n    """Looks it up."""\n    return cache.get(key, timeout=30)\n'


def told(path, old, new):
    return contents([ChangedFile(path, old, new)])


def test_a_changed_line_is_quoted_and_a_changed_comment_is_not():
    new = APP.replace("timeout=30)", "timeout=2)  # sooner").replace("Looks", "Finds")

    assert told("app.py", APP, new) == (
        "app.py: it has “return cache.get(key, timeout=2)” for “return cache.get(key, timeout=30)”"
    )


@pytest.mark.parametrize(
    ("line", "shown"),
    [
        ('options = {"autocommit": False}', "options = {'autocommit': False}"),
        ('name = f"{user}:{time.time()}"', "name = f'{user}:{time.time()}'"),
        ('connect(config["URL"], "ann", b"sesame")', "connect(config['URL'], '…', '…')"),
        ("run('UPDATE users SET word = sesame')", "run('UPDATE users …')"),
        ("login(4929123456781234, 3, 'admin:12345')", "login('…', 3, '…')"),
    ],
)
def test_only_plain_literals_are_shown(line, shown):
    assert told("a.py", "", line) == f"a.py: “{shown}” is new"


@given(secret=st.from_regex(r"Zq[a-zA-Z0-9]{4,12}", fullmatch=True))
@pytest.mark.parametrize(
    "code",
    [
        'x = """\nfirst\nSECRET\n"""\n',
        "x = 1  # it's SECRET\ny = f'{x}SECRET{x:SECRET}'\nz = b'a\\nSECRET'",
        "x = ['a{SECRET}b', '%(SECRET)s', {'SECRET': 1}, y['SECRET']]",
        "def f(x='SECRET'):\n    'SECRET'\n    match x:\n        case 'SECRET': pass",
    ],
)
def test_no_literal_or_comment_leaks(code, secret):
    lines = code_lines(code.replace("SECRET", secret))

    assert lines and secret not in " ".join(it.shown for it in lines)


@pytest.mark.parametrize(
    ("path", "code"),
    [
        ("a.py", "key = “sesame”"),
        ("a.py", "a = 'x\nkey = 'sesame'"),
        ("a.py", "x = " + "-" * 100_000 + "1"),
        ("a.js", "const p = <p>Don't go</p>; init('sesame');"),
        ("a.sql", "CREATE USER a IDENTIFIED BY sesame;"),
    ],
    ids=range(5),
)
def test_what_does_not_parse_as_python_is_only_named(path, code):
    assert told(path, "", code) == path


def test_a_short_number_that_is_named_as_a_secret_is_masked():
    assert "4711" not in told("a.py", "", "password = 4711")


def test_a_large_release_is_told_by_its_files():
    many = "".join(f"step_{n}()\n" for n in range(13))

    assert told("app.py", "", many) == "app.py"
    assert contents([ChangedFile(f"{it}.py") for it in "abcde"]) == "a.py, b.py, c.py and 2 more"


def test_two_releases_are_compared_without_what_is_linked_or_installed(tmp_path):
    odd = os.fsdecode(b"new\n\xff.py")
    for name, text in {
        **{"1/app.py": APP, "2/app.py": "pass", "1/lib/same.py": APP, "2/lib/same.py": APP},
        **{"1/lib/gone.py": "x", f"2/{odd}": "y", "2/node_modules/a.js": "z", "shared.py": "s"},
    }.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    (tmp_path / "2/secrets.py").symlink_to(tmp_path / "shared.py")

    found = changed_files(str(tmp_path), "1", "2")

    assert {shown_path(path): texts for path, *texts in found} == {
        "app.py": [APP, "pass"],
        "lib/gone.py": ["x", ""],
        r"new\n\xff.py": ["", "y"],
    }


def released(*lines):
    shop = process("shop", "app1", *lines, released_at=ONSET - 5)
    shop.read().release_files = [ChangedFile("app.py", APP, APP.replace("30", "2"))]
    return shop


def test_the_summary_says_what_the_release_changed():
    _, account = looked(released())

    assert "The release of shop changed app.py: it has “return cache.get(" in account.summary


def test_replicas_that_got_different_releases_are_told_apart():
    other = process("shop", "app2", released_at=ONSET - 5)
    other.read().release_files = [ChangedFile("logo.png")]

    _, account = looked(released(), other)

    assert "The release of shop on app1 (1 of 2 replicas) changed app.py" in account.summary
    assert "The release of shop on app2 (1 of 2 replicas) changed logo.png" in account.summary


def test_a_rollback_that_deleted_the_newer_release_is_no_release():
    found, _ = looked(process("shop", "app1", released_at=ONSET - 5, went_back_at=ONSET))

    assert found.cause is None


def test_a_release_of_what_suffers_is_told_beside_a_vague_cause():
    timeout = repeated("psycopg.errors.QueryCanceled: canceling statement due to statement timeout")

    found, account = looked(
        released(*timeout), server("db", "db1", "postgresql", 5432), calls=CALLS
    )

    assert blamed(found) == ("db", "statement timeouts", False)
    assert "shop got a new release" in account.summary


def test_short_transactions_that_queue_for_one_lock_are_a_finding():
    db = server("db", "db1", "postgresql", 5432, lock_waiters=4, blocker_idle=1, blocker_age=0.4)

    found, _ = looked(process("shop", "app1"), db, alert="SlowRequests", calls=CALLS)

    assert blamed(found) == ("db", "lock contention", False)


def test_beside_a_release_what_breaks_is_told_before_a_mere_risk():
    release = finding("shop", "bad release", Harm.CHANGE)
    churn = finding("db", "connection churn", Harm.RISK, after=9, depth=2, confirms="never")
    broken = finding("db", "messages unroutable", depth=2)
    sight = Sight(ONSET + 60, ONSET, 120, [], [release, churn, broken])

    summary = tell(sight, Explanation(release, effects=[churn, broken])).summary

    assert ("unroutable" in summary, "churn" in summary) == (True, False)
