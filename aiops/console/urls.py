from django.contrib.auth.views import LoginView, LogoutView
from django.urls import path, re_path

from aiops.accounts.logins import LoginForm
from aiops.commands import APPROVAL_COMMANDS, INCIDENT_COMMANDS, SITE_COMMANDS
from aiops.commands.alerts import Report
from aiops.commands.silences import EndSilence, ExtendSilence
from aiops.console.coverage.urls import urlpatterns as coverage_urls
from aiops.console.learning.urls import urlpatterns as learning_urls
from aiops.console.oncall.urls import urlpatterns as oncall_urls
from aiops.console.runbooks import urls as runbook_urls
from aiops.console.views import (
    commands,
    connect,
    evidence,
    home,
    incident,
    incident_list,
    insights,
    knowledge,
    profile,
    progress,
    silences,
)

app_name = "console"
urlpatterns = [
    path("", home.home, name="home"),
    path(
        "login/",
        LoginView.as_view(template_name="console/login.html", form_class=LoginForm),
        name="login",
    ),
    path("logout/", LogoutView.as_view(), name="logout"),
    path("setup/", home.setup, name="setup"),
    path("connect/", connect.connect, name="connect"),
    path("profile/", profile.profile, name="profile"),
    path("profile/password/", profile.password, name="password"),
    path("insights/", insights.insights, name="insights"),
    path("silences/", silences.silences, name="silences"),
    path("silences/new/", silences.new, name="make_silence"),
    path("silences/preview/", silences.preview, name="preview_silence"),
    path("silences/<int:id>/", silences.silence, name="one_silence"),
    path(
        "silences/<int:id>/extend/",
        silences.change,
        {"command": ExtendSilence},
        name="extend_silence",
    ),
    path("silences/<int:id>/end/", silences.change, {"command": EndSilence}, name="end_silence"),
    path("knowledge/", knowledge.documents, name="knowledge"),
    path("knowledge/<int:id>/", knowledge.document, name="document"),
    path("knowledge/<int:id>/remove/", knowledge.remove, name="remove_document"),
    *runbook_urls.urlpatterns,
    path("incidents/", incident_list.incident_list, name="incidents"),
    path("incidents/new/", commands.on_site, {"command": Report}, name="report"),
    re_path("^incidents/(?P<name>acknowledge|merge|resolve)/$", incident_list.bulk, name="bulk"),
    path("incidents/<int:id>/", incident.incident_page, name="incident"),
    path("incidents/<int:id>/all/<slug:part>/", incident.incident_part, name="incident_part"),
    path("incidents/<int:id>/evidence/<int:evidence_id>/", evidence.evidence, name="evidence"),
    path("incidents/<int:id>/alert-chart/", evidence.alert_chart, name="alert_chart"),
    path("incidents/<int:id>/probe-runs/<int:run_id>/", progress.probe_run, name="probe_run"),
    path("connection-tests/", progress.connection_tests, name="connection_tests"),
    *coverage_urls,
    *learning_urls,
    *oncall_urls,
]
for prefix, view, table in (
    ("incidents/<int:id>", commands.on_incident, INCIDENT_COMMANDS),
    ("approvals/<int:id>", commands.on_approval, APPROVAL_COMMANDS),
    ("remediation", commands.on_site, SITE_COMMANDS),
):
    urlpatterns += [
        path(f"{prefix}/{command.slug()}/", view, {"command": command}, name=name)
        for name, command in table.items()
    ]
