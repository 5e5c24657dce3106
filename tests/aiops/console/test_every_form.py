"""Walks every form of the console's routes and the admin's registry, twice over and gone stale."""

import logging
import socket
from contextlib import contextmanager
from datetime import timedelta
from urllib.parse import urlsplit

import pytest
from django.contrib import admin
from django.core import signing
from django.core.files.uploadedfile import SimpleUploadedFile
from django.db import connection, transaction
from django.template import Template
from django.urls import resolve, reverse

from aiops.accounts.access import actor_for
from aiops.audit.admin_base import AuditedAdmin, SettingsAdmin
from aiops.commands import APPROVAL_COMMANDS, INCIDENT_COMMANDS
from aiops.commands.oncall import AddOverride
from aiops.commands.silences import MakeSilence
from aiops.connectors.models import Connection
from aiops.console import urls
from aiops.console.admin_site import GovernanceSite
from aiops.core import clock
from aiops.core.roles import SYSTEM, Role
from aiops.core.secrets import new_token
from incidents import actions
from incidents.catalog.models import Service
from incidents.followups import items
from incidents.followups.models import FollowUp
from incidents.notify import known_issues
from incidents.notify.models import Channel
from learning.knowledge import add_document
from learning.reports.versions import write_report
from tests.support.console import logged_in
from tests.support.forms import Form, form_in, forms_in
from tests.support.incidents import incident_in
from tests.support.oncall import configure, rota, route
from tests.support.people import PASSWORD, make_user
from tests.support.runbook_pages import draft

# What is typed into an empty field of this name. Any other that is required gets a word.
TYPED = {
    "matchers": "service=cart",
    "source_matchers": "service=cart",
    "target_matchers": "service=shop",
    "duration": "1h",
    "note": "Seen",
    "schedule": "0 3 * * *",
    "old_password": PASSWORD,
    **dict.fromkeys(["password1", "password2", "new_password1", "new_password2"], "blue-kettle-91"),
    **dict.fromkeys(["starts_at_0", "ends_at_0"], "2099-01-01"),
    "starts_at_1": "01:00",
    "ends_at_1": "02:00",
}
# And into one form, by the name of its route.
TYPED_IN = {
    "connectors_connection_add": {"kind": "local"},
    "notify_channel_add": {
        "kind": "webhook",
        "url": "http://hook.invalid/",
        "signing_secret": "s" * 16,
    },
    "notify_route_add": {"min_severity": "warning"},
    "alerts_inspection_add": {
        "definition": '{"probe": "http", "field": "status", "op": "==", "value": 200}'
    },
    "add_channel": {"address": "ntfy://my-secret-topic"},
    "pin_check": {"value": "true"},
    "owner_label": {"label": "team"},
    "edit_report": {"text": "In our own words."},
}
# The walk cannot make these go through, so it sees only that they are refused twice alike.
NEED_MORE = set(
    """
    add_endpoint connect connect_hosts search_hosts suggestions read_rules own_channel make_ticket
    editor_preview editor_trial editor_backtest allow_unattended retire_runbook
    restore_runbook add_calls answer cancel_agent complete_task fail_task release_target
    reopen_follow_up retire_entry split unpin_check reset_breaker catalog_target_add
    commands_command_add page_somebody draft_report
    """.split()  # noqa: SIM905
)


@pytest.fixture(autouse=True)
def _no_network(monkeypatch):
    """What is typed here names no server. The database's driver has sockets of its own."""

    def refuse(*args, **options):
        raise OSError("This test has no network.")

    monkeypatch.setattr(socket, "getaddrinfo", refuse)
    monkeypatch.setattr(socket.socket, "connect", refuse)


@pytest.fixture(autouse=True)
def _quickly(monkeypatch):
    """Logs, copies of each template's context and the admin's menu would take half the time."""
    monkeypatch.setattr(GovernanceSite, "get_app_list", lambda *args: [])
    monkeypatch.setattr(logging.getLogger("django.request"), "disabled", True)
    monkeypatch.setattr(Template, "_render", lambda self, context: self.nodelist.render(context))


@contextmanager
def undone():
    with transaction.atomic():
        yield
        transaction.set_rollback(True)


def route_of(form):
    return resolve(urlsplit(form.url).path).url_name


def filled(form):
    typed = {}
    for name, it in form.inputs.items():
        if form[name] or it.get("type") == "hidden":
            continue
        if it.get("type") == "file":
            typed[name] = SimpleUploadedFile("notes.md", b"Other notes")
        elif it["options"] or it["tag"] == "select":
            wanted = "required" in it or (name == "levels-0-users")
            typed |= {name: next(filter(None, it["options"]), "")} if wanted else {}
        elif it.get("type") == "date":
            typed[name] = f"{clock.now() + timedelta(days=3):%Y-%m-%d}"
        elif name in TYPED or "required" in it:
            typed[name] = TYPED.get(name, "walked")
    return Form(form.url, form.values | typed | TYPED_IN.get(route_of(form), {}), form.inputs)


def send(client, form, typed=None):
    """The response, and whether it changed anything."""
    writes = []

    def note(execute, sql, *rest):
        writes.append(sql.lstrip().startswith(("INSERT", "UPDATE", "DELETE", "WITH")))
        return execute(sql, *rest)

    for value in form.values.values():
        getattr(value, "seek", lambda start: None)(0)
    with connection.execute_wrapper(note):
        response = form.send(client, typed)
    return response, any(writes) and response.status_code < 400


class Walk:
    def __init__(self):
        self.user, other = make_user("ada", Role.ADMIN), make_user("bo", Role.ADMIN)
        self.client, self.colleague = logged_in(self.user), logged_in(other)
        self.other = actor_for(other)
        self.refused, self.done, self.edited, self.wrong = {}, set(), set(), []

    def twice(self, form, typed=None):
        name = route_of(form)
        first, changed = send(self.client, form, typed)
        again, changed_again = send(self.client, form, typed)
        if changed_again or again.status_code != first.status_code:
            self.wrong.append((name, "sent twice", first.status_code, again.status_code))
        if changed:
            self.done.add(name)
            if (again.content, again.get("Location")) != (first.content, first.get("Location")):
                self.wrong.append((name, "another answer"))
        else:
            shown = getattr(first, "context_data", None) or {}
            errors = shown.get("errors") or [
                getattr(it, "errors", "") for it in shown.values() if hasattr(it, "is_bound")
            ]
            self.refused[name] = (first.status_code, errors)
        return first

    def after_a_colleague(self, form):
        """They change one field. Then the form, as it was opened, is sent, and sent again."""
        name, token = route_of(form), {"csrfmiddlewaretoken": new_token()}
        for field, value in _edits(form):
            if send(self.colleague, form, token | {field: value})[1]:
                break
        else:
            return self.wrong.append((name, "has no field that the walk can change"))
        stale, changed = send(self.client, form)
        if changed or stale.status_code != 409:
            return self.wrong.append((name, "overwrites", stale.status_code))
        # Their change may be of the site's language.
        if not any(it in stale.text for it in ("bo, ", "bo，")) and name != "profile":
            self.wrong.append((name, "does not say who changed it"))
        back = form_in(stale)
        if back[field] != value or self.twice(back).status_code != 302:
            self.wrong.append((name, "loses the other's change", field, back[field]))
        return self.edited.add(name)

    def after_the_incident_moved(self, form, move):
        move()
        answer, changed = send(self.client, form)
        if "illegal" in answer.text or not (changed or "bo, " in answer.text):
            self.wrong.append((route_of(form), "does not say what happened", answer.status_code))


def _edits(form):
    yield from [("label", "owner")] if route_of(form) == "owner_label" else []
    for name, it in form.inputs.items():
        if it.get("type") in ("hidden", "password", "file") or "secret" in name:
            continue
        if it["options"] or it["tag"] == "select":
            others = [option for option in it["options"] if option and option != form[name]]
            yield from (
                (name, option) for option in others[:1] if not form[name] or it["tag"] == "select"
            )
        elif form[name].isdecimal():
            yield name, str(int(form[name]) + 1)
        elif form[name][:-1].isdecimal():
            yield name, f"{int(form[name][:-1]) + 1}{form[name][-1]}"
        else:
            yield name, f"{form[name]}x"


def edits_stored_values(form):
    shown = signing.loads(form["form_opened"], salt="form_opened")
    names = {name for part in shown["shown"].values() for row in part.values() for name in row}
    return shown["path"] == urlsplit(form.url).path and bool(names - {"(replaces)"})


def walk_the_console(walk, incident):
    now, actor = clock.now(), actor_for(walk.user)
    configure(schedules=[rota("primary", "ada", "bo")], routes=[route("all", {"users": ["bo"]})])
    later = {"starts_at": now + timedelta(days=1), "ends_at": now + timedelta(days=2)}
    override = AddOverride(user="bo", **later).run("primary", SYSTEM)
    items.add(incident.pk, "Rotate the log", walk.user, now.date(), actor=actor)
    write_report(incident.pk)
    draft()
    incident_in()
    ids = {
        "incidents": incident.pk,
        "approvals": incident.plans.get().request.pk,
        "silences": MakeSilence(matchers="service=cart").run(SYSTEM).pk,
        "knowledge": add_document("notes.md", b"Some notes", actor=SYSTEM).pk,
        "services": Service.objects.get().pk,
        "on-call": override.pk,
        "profile": Channel.objects.create(name="mine", kind="apprise", user=walk.user).pk,
    }
    evidence = incident.evidence.first().pk
    implied = {"evidence": evidence, "diagnosis": incident.diagnoses.current().pk}
    implied["follow_up"] = FollowUp.objects.get().pk
    moves = [
        lambda: None,
        lambda: actions.take_over(incident.pk, actor=walk.other),
        lambda: actions.resolve(incident.pk, actor=walk.other),
    ]
    for pattern in urls.urlpatterns:
        if (name := pattern.name) in ("login", "logout"):
            continue
        values = {"id": ids.get(str(pattern.pattern).partition("/")[0], 1), "evidence_id": evidence}
        values |= {"schedule": "primary", "runbook": "logs-pile-up", "number": 1}
        kwargs = {
            key: values.get(key, 1 if key.endswith("id") else "resolve")
            for key in pattern.pattern.regex.groupindex
        }
        command = (INCIDENT_COMMANDS | APPROVAL_COMMANDS).get(name)
        query = {key: implied[key] for key in getattr(command, "implied", ()) if key in implied}
        url = reverse(f"console:{name}", kwargs=kwargs, query=query)
        for move in moves if command and name not in NEED_MORE else moves[:1]:
            with undone():
                move()
                page = walk.client.get(url)
                found = forms_in(page) if "html" in page.get("Content-Type", "") else []
                if page.status_code == 405:
                    # Only a button leads here.
                    found = [
                        Form(url, {"csrfmiddlewaretoken": [new_token()], "incident": [incident.pk]})
                    ]
                for opened in found:
                    form = filled(opened)
                    if route_of(form) in walk.done and route_of(form) != name:
                        continue
                    with undone():
                        walk.twice(form)
                    if (
                        "form_opened" in form.values
                        and edits_stored_values(form)
                        and name != "profile"
                    ):
                        with undone():
                            walk.after_a_colleague(opened)
                    if command and route_of(form) in walk.done:
                        with undone():
                            gone = lambda: actions.reopen(incident.pk, actor=walk.other)  # noqa: E731
                            walk.after_the_incident_moved(
                                form, gone if move is moves[2] else moves[2]
                            )
            # A new password also changes the session's key, and that has been rolled back.
            walk.client = logged_in(walk.user) if name == "password" else walk.client
            if name in walk.done:
                break


def walk_the_admin(walk):
    # The last login was rolled back.
    walk.client = logged_in(walk.user)
    until = clock.now() + timedelta(days=9)
    known_issues.declare(incident_in().pk, actor=walk.other, owner="bo", until=until, note="")
    Connection.objects.create(name="chat", kind="feishu")
    pages = [page for page in admin.site._registry.values() if isinstance(page, AuditedAdmin)]
    for page in pages:
        name = f"admin:{page.opts.app_label}_{page.opts.model_name}"
        with undone():
            if (adding := walk.client.get(reverse(f"{name}_add"))).status_code == 200:
                walk.twice(filled(form_in(adding)))
            row = (
                page.model.load()
                if isinstance(page, SettingsAdmin)
                else page.model._default_manager.order_by("pk").last()
            )
            if row is None:
                continue
            if page.has_change_permission(adding.wsgi_request, row):
                walk.after_a_colleague(
                    form_in(walk.client.get(reverse(f"{name}_change", args=[row.pk])))
                )
            if page.has_delete_permission(adding.wsgi_request, row):
                walk.twice(form_in(walk.client.get(reverse(f"{name}_delete", args=[row.pk]))))


def test_no_form_does_a_thing_twice_overwrites_a_change_or_hides_what_happened(awaiting_approval):
    walk = Walk()

    with undone():
        walk_the_console(walk, awaiting_approval)
    walk_the_admin(walk)

    assert walk.wrong == []
    assert {
        name: why for name, why in walk.refused.items() if name not in walk.done | NEED_MORE
    } == {}
    assert {"edit_schedule", "edit_follow_up", "notify_route_change"} <= walk.edited
