import json
import re
from dataclasses import asdict, replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from aiops.connectors.guard import guarded
from incidents.investigation.look.differences import difference, digest_of, masked
from incidents.investigation.look.question import Copy, Settings
from tests.support.looks import ONSET, looked, process

HOUR = 3600


def file(text, at=ONSET - 5, shown=True):
    return Settings("shop.conf", "The file shop.conf", text, at, is_file=True, shown=shown)


def copy_of(settings, first_seen=ONSET - HOUR, last_seen=ONSET - 300):
    return Copy(digest_of([settings]), first_seen, last_seen, {settings.name: masked(settings)})


def said(now, *copies):
    shop = process("shop", "app1")
    state = replace(shop.read(), settings=[now])
    shop = replace(shop, read=lambda: state)
    _, told = looked(shop, copies_of=lambda names: dict.fromkeys(names, copies))
    return told.summary


@pytest.mark.parametrize(
    ("old", "new", "shown", "told"),
    [
        ("workers 8;", "workers  1;", False, "it has “workers 1;” for “workers 8;”"),
        ("a 1\nb 2", "# Sorted.\nb 2\na 1", True, ""),
        ("a 1", "a 1\nrewrite ^ /v2$uri;", True, "“rewrite ^ /v2$uri;” is new"),
        ("a 1\nmode fast", "a 1", False, "“mode …” is gone"),
        ("", "hook /in/k3j4h5g6f7\nroot /srv/v2", False, "“hook …” is new; “root /srv/v2” is"),
        ("mode fast", "mode slow", False, "mode has another value, which is not shown"),
        ("requirepass a1", "requirepass b2", True, "requirepass has another value, which is not"),
        ("workers 8 # Few.", "workers 8 # Enough.", True, ""),
        ("POOL=4", "POOL=", False, "it has “POOL=” for “POOL=4”"),
        ("-Dpool.size=9", "-Dpool.size=1", False, "it has “-Dpool.size=1” for “-Dpool.size=9”"),
        ("-Xmx4g", "-Xmx64m", False, "“-Xmx64m” is new; “-Xmx4g” is gone"),
        ("key: |\n  one", "key: |\n  two", True, "key has another value, which is not shown"),
        ('{"a": "x", "pool": 9}', '{"a": "x", "pool": 1}', False, 'it has “"pool": 1}” for'),
        (
            "DB=postgres://shop:one@db1:5432/shop",
            "DB=postgres://shop:one@db2:5432/shop",
            False,
            "it has “DB=postgres://db2:5432/…” for “DB=postgres://db1:5432/…”",
        ),
        (
            "",
            "a 1\nb 2\nc 3\nd 4\ne 5",
            True,
            "“a 1” is new; “b 2” is new; “c 3” is new; and 2 more",
        ),
    ],
)
def test_a_difference_is_told_by_its_lines(old, new, shown, told):
    found = difference(masked(file(old, shown=shown)), masked(file(new, shown=shown)))

    assert found.startswith(told) and bool(found) == bool(told)


@given(
    st.from_regex(r"[A-Za-z][A-Za-z0-9]{7,19}[0-9]", fullmatch=True),
    st.sampled_from(
        [
            *("{}", "db {}", "db={}", "db: {}", "- {}", "-p {}", "--db={}", "admin:{}", "-p{}"),
            *('{{"db": "{}"}}', '"{}",', "<db>{}</db>", "db: |\n  {}", "u = https://h.example/{}"),
            *("DB=mysql://shop:{}@db1/x", "DB=redis://:{}@db1", 'connect("db1", "{}")'),
        ]
    ),
)
def test_of_a_text_that_no_admin_listed_no_word_is_kept_that_could_be_a_secret(secret, form):
    kept = masked(file(form.format(secret), shown=False))

    assert secret not in json.dumps(asdict(kept))


def knowing(secret, read, *arguments):
    with guarded(read_only=True) as guard:
        guard.note(secret)
        return read(*arguments)


@pytest.mark.parametrize(
    ("then", "now"), [("orchard", "orchard"), ("orchard", ""), ("", "orchard")]
)
def test_what_the_guard_knows_makes_no_change(then, now):
    copy = knowing(then, copy_of, file("root /srv/orchard"))

    assert knowing(now, said, file("root /srv/orchard\n# Again."), copy) == "No sign explains it."


@pytest.mark.parametrize("then", ["", "quince  marmalade"])
def test_no_part_of_a_known_secret_is_left_where_a_line_is_cut(then):
    secret = then or "quincemarmalade"
    line = f"run {'x ' * 38}{secret} and more"
    old = knowing(then, masked, file(line))
    new = knowing(secret, masked, file(line.replace("run", "walk")))

    told = knowing(secret, difference, old, new)

    assert "is new" in told and "is gone" in told and "quin" not in told


def test_a_known_secret_that_is_also_a_name_uncovers_no_other():
    assert "marmalade" not in str(knowing("password", masked, file("password = marmalade")))


def test_listing_a_file_does_not_change_it():
    before = copy_of(file("mode fast", shown=False))
    other = replace(file("workers 1", at=ONSET - 20), name="other.conf")

    assert said(file("mode fast\n# Again."), before) == "No sign explains it."
    assert "is new" not in said(other, replace(before, last_seen=ONSET - 10))


def test_the_change_is_named_with_its_time():
    assert said(file("workers 1"), copy_of(file("workers 8"))) == (
        "The file shop.conf of shop was changed at 03:11 UTC: it has “workers 1” for “workers 8”."
    )


def test_with_no_copy_a_file_is_only_said_to_have_changed():
    assert said(file("workers 1")) == "The file shop.conf of shop was changed at 03:11 UTC."


def test_a_file_that_was_written_again_as_it_was_has_not_changed():
    assert said(file("workers 8\n# Again."), copy_of(file("workers 8"))) == "No sign explains it."


def test_a_copy_that_caught_an_earlier_fault_is_not_how_it_was_before():
    copies = copy_of(file("workers 8")), copy_of(file("workers 2"), ONSET - 200, ONSET - 200)

    assert said(file("workers 8"), *copies) == "No sign explains it."
    assert "“workers 1” for “workers 8”" in said(file("workers 1"), *copies)


def test_a_setting_with_no_time_of_its_own_changed_between_two_copies():
    old, new = (Settings.of_server([f"max_connections = {it}"]) for it in (100, 5))
    long_ago = copy_of(old, ONSET - 2 * HOUR, ONSET - HOUR)

    assert "The configuration of shop was changed after 03:07 UTC" in said(new, copy_of(old))
    assert said(new, long_ago, copy_of(new, ONSET - 3000, ONSET - 3000)) == "No sign explains it."


@pytest.mark.parametrize(("address", "named"), [("db1:5432", True), ("db9:5432", False)])
def test_a_new_address_is_named_if_a_known_service_listens_there(address, named):
    shop, orders = process("shop", "app1"), process("orders", "db1")
    ours = replace(shop.read(), settings=[file(f"server {address}")])
    theirs = replace(orders.read(), ports=[5432])
    copies = {shop.name: [copy_of(file("server db2:5432"))]}

    _, told = looked(
        replace(shop, read=lambda: ours),
        replace(orders, read=lambda: theirs),
        copies_of=lambda names: copies,
    )

    assert f"it has “server {address}”" in told.summary
    assert ("It now points at orders." in told.summary) == named


def test_a_comma_that_breaks_a_json_file_is_told():
    good, bad = (replace(file(f'{{\n"threads": 5{end}\n}}'), name="a.json") for end in ("", ","))

    assert re.search(
        r"was changed at .*: it is not valid JSON at line \d", said(bad, copy_of(good))
    )
