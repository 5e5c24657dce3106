"""What each list of the admin says while it has no rows: what it is for, and what to do next."""

from django.utils.translation import gettext_lazy as _

NEXT_STEPS = {
    "alerts.delivery": _(
        "Each request to a source's address shows here. Send a test alert from the source's page."
    ),
    "alerts.inhibitrule": _(
        "Add one to mute the alerts that follow from another, while that one fires."
    ),
    "alerts.inspection": _(
        "Add one to run a check on a schedule, and to get an alert while it does not hold."
    ),
    "alerts.maintenancewindow": _("Add one to mute alerts during work that recurs on a schedule."),
    "alerts.silence": _(
        "Add one to mute matching alerts for a time, or silence an incident from its page."
    ),
    "alerts.source": _(
        "Add one for each sender of alerts. It gets an address and a token of its own."
    ),
    "catalog.change": _(
        "Have your pipeline post each deploy to /api/v1/changes, and incidents will show it."
    ),
    "catalog.host": _(
        "Add your machines and nodes, so that the alerts of what runs on them can be grouped."
    ),
    "catalog.service": _(
        "Add your services with their owners and dependencies, by which alerts are grouped."
    ),
    "catalog.target": _(
        "Add what probes may read and fixes may change, such as a process or a folder."
    ),
    "catalog.team": _("Add the teams that own your services. Routes and access go by team."),
    "commands.command": _(
        "Add a script of your own, and a fix can run it with the action run_script."
    ),
    "connectors.connection": _("Add the systems that AIOps may reach. Begin with Prometheus."),
    "core.apitoken": _("Add one for each script or assistant that uses the API. It is shown once."),
    "core.job": _("Background work shows here, with its error if it fails."),
    "incidents.incident": _(
        "One opens when a source sends an alert, or when someone reports it in the console."
    ),
    "investigation.agentrun": _(
        "Connect a model, and the agent will look into the faults that nothing else explains."
    ),
    "investigation.exchange": _(
        "Once a model is connected, each request to it shows here with its answer."
    ),
    "investigation.rankerquery": _(
        "Add one to have the ranker compare a metric of your own across services."
    ),
    "learning.corpusentry": _(
        "Resolved incidents are remembered here. Confirm a cause, and it can solve the next one."
    ),
    "login.grouprule": _(
        "Add one for each group at your identity provider whose members may log in."
    ),
    "notify.channel": _(
        "Add a place that pages are sent to, such as a chat, and then name it in a route."
    ),
    "notify.chatidentity": _(
        "Add one to say which user a person in a chat is, so that their taps count."
    ),
    "notify.knownissue": _(
        "To live with a fault for now, mark it as a known issue on its incident's page."
    ),
    "notify.page": _(
        "Each page shows here with its outcome. Add a channel and a route to get the first."
    ),
    "notify.route": _("Add one to say who is paged. Begin with one for every team and severity."),
    "remediation.allowedrunbook": _(
        "Add a runbook to let its fix run unattended. Until then, every fix needs an approval."
    ),
    "remediation.decision": _("Each decision of the policy on a fix shows here, with its reasons."),
    "remediation.freezewindow": _(
        "Add one for a time in which no fix may run unattended, such as a sale."
    ),
    "remediation.reservation": _(
        "A target shows here while a fix holds it, or until a person releases it."
    ),
    "remediation.strike": _(
        "Failed fixes are counted here. Too many on one component open its breaker."
    ),
    "runbooks.runbook": _(
        "The starter library installs itself soon after the start. Write your own in the console."
    ),
    "runbooks.runbookversion": _(
        "Each draft and each approved version shows here. Write and review them in the console."
    ),
}
