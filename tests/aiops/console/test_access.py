"""Walks every URL as a stranger, as each role and as a member of another team."""

import logging
from dataclasses import dataclass
from datetime import timedelta

import pytest
from django.contrib import admin
from django.db import connection, transaction
from django.template import Template
from django.test import Client
from django.urls import URLResolver, get_resolver, reverse

from aiops.audit.models import AuditEntry
from aiops.commands.oncall import AddOverride
from aiops.commands.silences import MakeSilence
from aiops.core.roles import SYSTEM, Role
from incidents.catalog.models import Service, Team
from incidents.notify.models import Channel
from learning.digest.figures import count_up
from learning.golden.runs import open_run
from learning.knowledge import add_document
from learning.models import Digest, ReportDraft
from learning.reports.content import Content
from learning.reports.versions import write_report
from tests.support.console import ApiClient, logged_in
from tests.support.oncall import configure, rota, route
from tests.support.people import make_user
from tests.support.runbook_pages import draft

VIEWER, RESPONDER, APPROVER = Role.VIEWER, Role.RESPONDER, Role.APPROVER


@dataclass(frozen=True)
class Rule:
    # The least role for each method; None if the route does not take it.
    get: Role | None = None
    post: Role | None = None
    delete: Role | None = None
    put: Role | None = None
    # What the id in its path is. Another team gets 404 for an incident or an approval.
    about: str = ""


PUBLIC = {"api-healthz", "api-readyz", "api-schema", "console:login", "console:logout"}
PUBLIC |= {"api-docs", "openid_connect_login", "openid_connect_callback"}
# Without its key, it leads to the login.
PUBLIC |= {"console:paged"}
# Beside the five that each model has.
ADMIN_PAGES = """
    index app_list autocomplete jsi18n search theme verify_audit view_on_site password_change
    password_change_done auth_user_password_change alerts_source_preview alerts_source_rotate
    alerts_source_test remediation_what_if
"""
WEBHOOKS = {"ingest", "api-pagerduty"}
ON_AN_INCIDENT = """
    acknowledge adopt_diagnosis answer ask cancel_agent comment confirm_cause correct_fact diagnose
    known_issue merge pin_check reject_cause reopen resolve retract_fact retry run_probe silence
    complete_task fail_task assign page_somebody snooze acknowledge_for_all
    add_follow_up edit_follow_up complete_follow_up reopen_follow_up make_ticket
    split take_over unpin_check verify correct_cause update_report edit_report draft_report
"""
REVIEWS = [
    *(f"{verb}_runbook" for verb in ("approve", "reject", "retire", "restore")),
    "request_runbook_changes",
]
READING_RUNBOOKS = "runbooks runbook runbook_version runbook_version_export runbook_backtest"
COMMANDS = {
    **dict.fromkeys(ON_AN_INCIDENT.split(), (RESPONDER, "incident")),
    "release_target": (APPROVER, "incident"),
    "add_calls": (Role.ADMIN, "incident"),
    "retire_entry": (Role.ADMIN, "incident"),
    "approve": (APPROVER, "approval"),
    "deny": (RESPONDER, "approval"),
    "pause": (RESPONDER, ""),
    "resume": (APPROVER, ""),
    "reset_breaker": (APPROVER, ""),
    **dict.fromkeys(REVIEWS, (APPROVER, "version")),
    "allow_unattended": (Role.ADMIN, ""),
    "clear_flag": (Role.ADMIN, ""),
}
RULES = {
    **{f"api-{name}": Rule(post=role, about=about) for name, (role, about) in COMMANDS.items()},
    **{
        f"console:{name}": Rule(role, role, about=about) for name, (role, about) in COMMANDS.items()
    },
    **{f"api-{name}": Rule(VIEWER, about="version") for name in READING_RUNBOOKS.split()},
    **{f"console:{name}": Rule(VIEWER) for name in READING_RUNBOOKS.split()},
    **{f"console:editor_{it}": Rule(post=RESPONDER) for it in ("preview", "trial", "backtest")},
    "api-import_runbooks": Rule(post=RESPONDER),
    "api-runbook_export": Rule(VIEWER),
    "api-runbook_versions": Rule(VIEWER, RESPONDER),
    "api-try_runbook_checks": Rule(post=VIEWER, about="version"),
    "console:reviews": Rule(VIEWER),
    "console:export_runbooks": Rule(VIEWER),
    "console:import_runbooks": Rule(RESPONDER, RESPONDER),
    "console:new_runbook": Rule(RESPONDER),
    "console:edit_runbook": Rule(RESPONDER),
    "console:editor_save": Rule(post=RESPONDER),
    "api-metrics": Rule(VIEWER),
    "api-changes": Rule(post=RESPONDER),
    "api-alerts": Rule(VIEWER),
    "api-services": Rule(VIEWER),
    "api-look_now": Rule(VIEWER),
    "api-incidents": Rule(VIEWER, RESPONDER),
    "api-incident": Rule(VIEWER, about="incident"),
    "api-timeline": Rule(VIEWER, about="incident"),
    "api-evidence": Rule(VIEWER, about="incident"),
    "api-exchanges": Rule(VIEWER, about="incident"),
    **{
        name: Rule(VIEWER, about="incident")
        for part in ("incident_report", "report_markdown", "report_html", "report_diff")
        for name in (f"api-{part}", f"console:{part}")
    },
    "api-incident_reports": Rule(VIEWER, about="incident"),
    "api-report_draft": Rule(VIEWER, about="incident"),
    "api-incident_documents": Rule(VIEWER, about="incident"),
    "api-feedback": Rule(VIEWER, about="incident"),
    "api-evaluations": Rule(VIEWER, Role.ADMIN),
    "api-evaluation": Rule(VIEWER, about="evaluation"),
    "api-evaluation_cases": Rule(VIEWER, about="evaluation"),
    "api-digests": Rule(VIEWER),
    "api-digest": Rule(VIEWER, about="digest"),
    "console:evaluations": Rule(VIEWER, Role.ADMIN),
    "console:evaluation": Rule(VIEWER, about="evaluation"),
    "console:digests": Rule(VIEWER),
    "console:digest": Rule(VIEWER, about="digest"),
    "console:home": Rule(VIEWER),
    "console:connect": Rule(Role.ADMIN, Role.ADMIN),
    "api-connections": Rule(post=Role.ADMIN),
    **{
        f"{way}{name}": Rule(VIEWER)
        for way in ("api-", "console:")
        for name in ("coverage", "alert_rules")
    },
    **{
        f"{way}{name}": rule
        for way in ("api-", "console:")
        for name, rule in {
            "service": Rule(VIEWER, about="service"),
            "ask_for_look": Rule(post=RESPONDER, about="service"),
            "read_rules": Rule(post=Role.ADMIN),
            "search_hosts": Rule(post=Role.ADMIN),
            "connect_hosts": Rule(Role.ADMIN, Role.ADMIN),
            "suggestions": Rule(Role.ADMIN, Role.ADMIN),
        }.items()
    },
    "api-add_account": Rule(post=Role.ADMIN, about="store"),
    "api-add_endpoint": Rule(post=Role.ADMIN, about="store"),
    "console:add_endpoint": Rule(Role.ADMIN, Role.ADMIN, about="store"),
    "console:add_account": Rule(Role.ADMIN, Role.ADMIN, about="store"),
    "api-owner_label": Rule(post=Role.ADMIN),
    "console:owner_label": Rule(Role.ADMIN, Role.ADMIN),
    "console:setup": Rule(Role.ADMIN),
    "console:password": Rule(VIEWER, VIEWER),
    "console:profile": Rule(VIEWER, VIEWER),
    "console:alert_chart": Rule(VIEWER, about="incident"),
    "console:insights": Rule(VIEWER),
    "console:incidents": Rule(VIEWER),
    "console:bulk": Rule(post=RESPONDER),
    "console:report": Rule(RESPONDER, RESPONDER),
    "console:incident": Rule(VIEWER, about="incident"),
    "console:incident_part": Rule(VIEWER, about="incident"),
    "console:evidence": Rule(VIEWER, about="incident"),
    "console:probe_run": Rule(VIEWER, about="incident"),
    "console:connection_tests": Rule(Role.ADMIN),
    "console:knowledge": Rule(VIEWER, RESPONDER),
    "console:document": Rule(VIEWER, about="document"),
    "console:remove_document": Rule(RESPONDER, RESPONDER, about="document"),
    **{f"api-{name}": Rule(VIEWER) for name in ("needs_me", "insights", "known_issues", "tools")},
    "api-evidence_item": Rule(VIEWER, about="incident"),
    "api-pages": Rule(VIEWER, about="incident"),
    "api-bulk": Rule(post=RESPONDER),
    "api-documents": Rule(VIEWER, RESPONDER),
    "api-document": Rule(VIEWER, delete=RESPONDER, about="document"),
    "api-audit": Rule(Role.ADMIN),
    "api-audit_export": Rule(Role.ADMIN),
    "api-audit_verify": Rule(post=Role.ADMIN),
    "api-mcp": Rule(post=VIEWER),
    **{
        f"api-{name}": Rule(VIEWER)
        for name in ["on_call", "calendar", "schedules", "shifts", "routes"]
    },
    "api-schedule": Rule(VIEWER, delete=Role.ADMIN, put=Role.ADMIN),
    "api-route": Rule(delete=Role.ADMIN, put=Role.ADMIN),
    "api-overrides": Rule(VIEWER, RESPONDER),
    "api-override": Rule(delete=RESPONDER, about="override"),
    "api-swaps": Rule(post=RESPONDER),
    "api-own_channels": Rule(VIEWER, RESPONDER),
    "api-own_channel": Rule(delete=RESPONDER, about="own channel"),
    "api-test_own_channel": Rule(post=RESPONDER, about="own channel"),
    **{f"console:{name}": Rule(VIEWER) for name in ("on_call", "schedule", "export_schedule")},
    **{f"console:{it}": Rule(RESPONDER, RESPONDER) for it in ("override", "swap", "add_channel")},
    **{f"console:{it}_schedule": Rule(Role.ADMIN, Role.ADMIN) for it in ("new", "edit")},
    "console:delete_schedule": Rule(post=Role.ADMIN),
    **{f"api-{name}": Rule(VIEWER) for name in ("handover", "follow_ups")},
    **{f"console:{name}": Rule(VIEWER) for name in ("handover", "silences")},
    "api-silences": Rule(VIEWER, RESPONDER),
    "console:make_silence": Rule(RESPONDER, RESPONDER),
    **{f"{way}preview_silence": Rule(post=VIEWER) for way in ("api-", "console:")},
    **{f"{way}one_silence": Rule(VIEWER, about="silence") for way in ("api-", "console:")},
    **{f"api-{it}_silence": Rule(post=RESPONDER, about="silence") for it in ("extend", "end")},
    **{
        f"console:{it}_silence": Rule(RESPONDER, RESPONDER, about="silence")
        for it in ("extend", "end")
    },
    "console:subscribe": Rule(VIEWER, VIEWER),
    "console:cancel_override": Rule(post=RESPONDER, about="override"),
    "console:own_channel": Rule(post=RESPONDER, about="own channel"),
}


@pytest.fixture(autouse=True)
def _no_records(monkeypatch):
    """Logging each refusal and copying each template's context would take much of the time."""
    monkeypatch.setattr(logging.getLogger("django.request"), "disabled", True)
    monkeypatch.setattr(Template, "_render", lambda self, context: self.nodelist.render(context))


def routes(patterns=None, namespace=""):
    """The name and the parameters of each route."""
    for pattern in get_resolver().url_patterns if patterns is None else patterns:
        if isinstance(pattern, URLResolver):
            inner = f"{pattern.namespace}:" if pattern.namespace else namespace
            yield from routes(pattern.url_patterns, inner)
        else:
            yield f"{namespace}{pattern.name}", list(pattern.pattern.regex.groupindex)


def attempt(client, method, url, form):
    """The response, and whether it wrote more than a token's last use. Nothing stays changed."""
    writes = []

    def note(execute, sql, *rest):
        if sql.startswith(("INSERT", "UPDATE", "DELETE")) and '"core_apitoken"' not in sql:
            writes.append(sql)
        return execute(sql, *rest)

    with transaction.atomic(), connection.execute_wrapper(note):
        response = getattr(client, method)(url, form)
        transaction.set_rollback(True)
    return response, bool(writes)


def test_every_route_admits_only_whom_it_should(awaiting_approval):
    ours = [(name, params) for name, params in routes() if not name.startswith("admin:")]
    assert {name for name, _ in ours} == RULES.keys() | PUBLIC | WEBHOOKS
    evidence = awaiting_approval.evidence.first().pk
    write_report(awaiting_approval.pk)
    report = awaiting_approval.reports.last()
    ReportDraft.objects.create(
        incident=awaiting_approval,
        created_at=report.created_at,
        sections={},
        basis=Content.model_validate(report.content).basis,
    )
    now = awaiting_approval.created_at
    week = {"starts_at": now, "ends_at": now, "figures": count_up(now, now).model_dump(mode="json")}
    ids = {
        "evaluation": open_run("manual").pk,
        "digest": Digest.objects.create(week="2030-W01", **week).pk,
        "incident": awaiting_approval.pk,
        "approval": awaiting_approval.plans.get().request.pk,
        "version": draft().pk,
        "silence": MakeSilence(matchers="service=cart").run(SYSTEM).pk,
        "document": add_document("notes.md", b"Some notes", actor=SYSTEM).pk,
    }
    # Its suggested address is no host name, so that nothing is tried.
    store = Service.objects.create(name="our cache", technology="redis")
    ids["service"] = ids["store"] = store.pk
    users = {role: make_user(role.value, role) for role in Role}
    users["outsider"] = make_user("outsider", APPROVER, [Team.objects.create(name="elsewhere")])
    configure(
        schedules=[rota("primary", "outsider")],
        routes=[route("fallback", {"users": ["admin"]})],
    )
    later = {"starts_at": now + timedelta(days=1), "ends_at": now + timedelta(days=2)}
    ids["override"] = AddOverride(user="admin", **later).run("primary", SYSTEM).pk
    ids["own channel"] = Channel.objects.create(name="nobodys", kind="apprise").pk
    clients = {
        (who, is_api): ApiClient(user=user) if is_api else logged_in(user)
        for who, user in users.items()
        for is_api in (True, False)
    }
    scoped = [ApiClient(scopes=[scope]) for scope in ("metrics:read", "audit:read")]
    probe_run = awaiting_approval.probe_runs.create(user=users[RESPONDER], asked_at=now)
    stranger, wrong = Client(), []

    for name, params in ours:
        if not (rule := RULES.get(name)):
            continue
        values = {"id": ids.get(rule.about), "evidence_id": evidence, "part": "alerts"}
        values |= {"run_id": probe_run.pk}
        values |= {"suffix": "csv", "schedule": "primary", "route": "fallback"}
        values |= {"runbook": "logs-pile-up", "number": 1}
        url = reverse(name, kwargs={param: values.get(param, "resolve") for param in params})
        form = {"evidence": evidence} if name == "console:pin_check" else {}
        form |= {"note": "Too wide"} if name.endswith(tuple(REVIEWS)) else {}
        is_api = name.startswith("api-")
        # The console's views tell only a POST from the rest.
        for method in ("get", "post", "delete", "put") if is_api else ("get", "post"):
            if (role := getattr(rule, method)) is None:
                # No method that the rule leaves out may be a way to change something.
                if attempt(clients[VIEWER, is_api], method, url, form)[1]:
                    wrong.append((name, method, "is not in its rule"))
                continue
            if (
                is_api
                and attempt(scoped[name == "api-metrics"], method, url, form)[0].status_code != 403
            ):
                wrong += [] if name == "api-mcp" else [(name, method, "ignores scopes")]
            response, wrote = attempt(stranger, method, url, form)
            sent_away = response.status_code == 401 if is_api else "/login/" in response.url
            wrong += [] if sent_away and not wrote else [(name, method, "stranger")]
            for who in users:
                response, wrote = attempt(clients[who, is_api], method, url, form)
                if not _as_expected(response, wrote, name, rule, role, who):
                    wrong.append((name, method, who, response.status_code))
                if who == "outsider" and awaiting_approval.title.encode() in response.getvalue():
                    wrong.append((name, method, "shows another team's incident"))

    assert wrong == []


def _as_expected(response, wrote, name, rule, role, who):
    if who == "outsider" and rule.about in ("incident", "approval", "silence", "service"):
        return response.status_code == 404 and not wrote
    if who == "outsider" and (role == Role.ADMIN or name.endswith(tuple(REVIEWS))):
        return response.status_code == 403 and not wrote
    if who != "outsider" and not who.includes(role):
        return response.status_code == 403 and not wrote
    if rule.about == "own channel":
        return response.status_code in (400, 404) or (response.status_code == 302 and not wrote)
    if who == "outsider" and name.endswith(("resume", "reset_breaker")):
        return not wrote
    return response.status_code in (200, 201, 202, 204, 302, 400, 409)


@pytest.mark.django_db
def test_only_the_admin_role_gets_into_any_admin_page():
    clients = [Client()]
    clients += [logged_in(make_user(role.value, role)) for role in (VIEWER, RESPONDER, APPROVER)]
    named = {name[6:]: params for name, params in routes() if name.startswith("admin:")}
    models = [f"{m._meta.app_label}_{m._meta.model_name}" for m in admin.site._registry]
    views = ("changelist", "add", "history", "delete", "change")
    known = {f"{model}_{view}" for model in models for view in views} | set(ADMIN_PAGES.split())
    assert named.keys() - {"login", "logout", "None"} == known
    # The last two have no name: a model's short address, and any that does not exist.
    urls = [
        reverse(f"admin:{name}", kwargs={p: "core" if p == "app_label" else 1 for p in named[name]})
        for name in known
    ] + ["/admin/core/job/1/", "/admin/nothing"]
    tries = [clients[0].post, clients[1].get, clients[2].post, clients[3].get]
    entries = AuditEntry.objects.count()

    opened = [
        url
        for url in urls
        for attempt_it in tries
        if not attempt_it(url).headers.get("Location", "").startswith("/admin/login/")
    ]

    assert opened == []
    assert AuditEntry.objects.count() == entries
    assert clients[-1].get("/admin/", follow=True).status_code == 403
    assert clients[0].get("/admin/", follow=True).request["PATH_INFO"] == "/login/"


@pytest.mark.django_db
@pytest.mark.parametrize("url", ["/healthz", "/readyz", "/api/schema", "/api/docs", "/login/"])
def test_public_routes_need_no_login(client, url):
    assert client.get(url).status_code == 200


def test_a_form_on_another_site_cannot_act_for_someone(awaiting_approval):
    victim = Client(enforce_csrf_checks=True)
    victim.force_login(make_user("root", Role.ADMIN))
    approval = awaiting_approval.plans.get().request.pk

    assert victim.post(f"/approvals/{approval}/approve/").status_code == 403
    assert victim.post("/admin/catalog/team/add/", {"name": "x"}).status_code == 403
    assert victim.post(f"/api/v1/approvals/{approval}/approve").status_code == 401
