"""A command's form is drawn from its schema. Those here also depend on the incident."""

from collections.abc import Callable
from datetime import datetime, timedelta
from typing import Any

from django import forms
from django.db.models import Model
from django.http import Http404, HttpRequest, HttpResponse
from django.template.response import TemplateResponse
from django.utils import timezone
from django.utils.html import format_html, format_html_join
from django.utils.safestring import SafeString
from django.utils.translation import gettext as _

from aiops.accounts.access import actor_for
from aiops.audit import meanwhile
from aiops.commands.base import Command
from aiops.console.schema_forms import fields_for, values_of
from aiops.console.submissions.stale import opened_at
from aiops.core import clock
from aiops.core.errors import ConflictError, RefusedError
from aiops.core.types import JsonObject
from aiops.core.units import plain
from aiops.queries.filters import OPEN_STATES
from aiops.queries.learning import draft_of, report_of, versions_of
from aiops.queries.oncall import responders_of, teams_with_a_route
from aiops.queries.services import doubt_about, reportable_services
from aiops.queries.situation import Situation
from incidents.alerts.scope import leading_alerts
from incidents.catalog.models import Target, Team
from incidents.catalog.target_kinds import kind_titles
from incidents.evidence.probes import PROBES
from incidents.models import Incident
from incidents.states import Status
from learning.reports.content import SectionName
from learning.reports.document import part_of
from remediation.actions import catalogue

# Choosing from such a list draws the form again, with the fields of the choice.
_REDRAWS = {
    "hx-vals": '{"redraw": "1"}',
    "hx-target": "closest form",
    "hx-swap": "outerHTML",
}
MOST_STEPS = 20
MOST_CHOICES = 100


class CommandForm(forms.Form):
    def __init__(self, command: type[Command], now: Situation | None, request: HttpRequest) -> None:
        typed = request.POST if request.method == "POST" else request.GET
        submitted = request.method == "POST" and "redraw" not in typed
        super().__init__(typed if submitted else None, initial=typed.dict())
        self.typed, self.url = getattr(request, "sent", typed), request.path
        # See `aiops.console.submissions.stale`.
        self.replaces = command.overwrites(now) if now else None
        self.subject: object = None
        self.fields.update(fields_for(command))
        for name in command.implied:
            self.fields[name].widget = forms.HiddenInput()
        for name in command.expected:
            self.fields[name].required = True
        if now:
            self.adapt(now)

    def adapt(self, now: Situation) -> None:
        pass

    def payload(self) -> JsonObject:
        return values_of(self.cleaned_data)

    def refused(self, error: RefusedError) -> None:
        self.add_error(None, str(error))

    def add_choice(self, name: str, label: str, options: dict[str, Any], *, required: bool) -> Any:
        """Add a list of probes or actions, and return the one that is chosen."""
        chosen = options.get(self.typed.get(name, ""))
        self.fields[name] = forms.ChoiceField(
            label=label,
            choices=[("", ""), *((option, option) for option in options)],
            required=required,
            help_text=_(" ".join(chosen.__doc__.split())) if chosen and chosen.__doc__ else "",
            widget=forms.Select(_REDRAWS | {"hx-post": self.url}),
        )
        return chosen


class ProbeForm(CommandForm):
    def adapt(self, now: Situation) -> None:
        del self.fields["args"]
        if probe := self.add_choice("probe", _("Probe"), PROBES, required=True):
            self.fields.update(fields_for(probe, "arg-"))
            if "arg-target" in self.fields:
                self.fields["arg-target"] = _target_field(list(kind_titles()))

    def payload(self) -> JsonObject:
        return {"probe": self.cleaned_data["probe"], "args": values_of(self.cleaned_data, "arg-")}


class DiagnoseForm(CommandForm):
    def adapt(self, now: Situation) -> None:
        del self.fields["steps"], self.fields["verify"]
        self.steps: list[str] = []
        # Steps that were typed before the incident moved on must be refused, not dropped.
        if now.status != Status.ESCALATED and not self.typed.get("step1"):
            return
        for number in range(1, MOST_STEPS + 1):
            step, label = f"step{number}", _("Step %(number)d of the fix") % {"number": number}
            action = self.add_choice(step, label, catalogue(), required=False)
            if action is None:
                break
            self.steps.append(step)
            self.fields[f"{step}-target"] = _target_field(
                action.target_kinds, action.connection_kinds
            )
            self.fields.update(fields_for(action, f"{step}-arg-"))

    def payload(self) -> JsonObject:
        data = self.cleaned_data
        steps = [
            {
                "action": data[step],
                "target": data[f"{step}-target"],
                "args": values_of(data, f"{step}-arg-"),
            }
            for step in self.steps
        ]
        return {name: data[name] for name in ("summary", "component", "failure_mode")} | {
            "steps": steps
        }


class PinForm(CommandForm):
    def adapt(self, now: Situation) -> None:
        wanted = self.typed.get("evidence", "")
        evidence = wanted.isdecimal() and now.evidence.filter(pk=wanted[:18]).first()
        if not evidence:
            raise Http404
        self.readings = evidence.values
        self.fields["field"] = forms.ChoiceField(
            label=_("Reading"),
            choices=[
                (name, f"{name} ({plain(value) if isinstance(value, float) else value})"[:80])
                for name, value in self.readings.items()
            ],
        )

    def clean(self) -> None:
        """The typed value takes the type of the reading that it is compared with."""
        seen, typed = (
            self.readings.get(self.cleaned_data.get("field")),
            self.cleaned_data.get("value"),
        )
        if typed is None or isinstance(seen, str):
            return
        if not isinstance(seen, bool):
            self.cleaned_data["value"] = forms.FloatField().clean(typed)
        elif typed.lower() in ("true", "false"):
            self.cleaned_data["value"] = typed.lower() == "true"
        else:
            self.add_error("value", _("Write true or false."))


class AnswerForm(CommandForm):
    def adapt(self, now: Situation) -> None:
        if now.question:
            self.fields["text"].help_text = now.question.text


class MergeForm(CommandForm):
    def adapt(self, now: Situation) -> None:
        others = Incident.objects.visible_to(now.actor).filter(status__in=OPEN_STATES)
        newest = others.exclude(pk=now.incident.pk).only("title").order_by("-pk")[:MOST_CHOICES]
        choices = [("", ""), *((other.pk, str(other)[:100]) for other in newest)]
        self.fields["into"] = forms.ChoiceField(label=_("Into"), choices=choices)


class SplitForm(CommandForm):
    def adapt(self, now: Situation) -> None:
        self.fields["alerts"] = forms.MultipleChoiceField(
            label=_("Alerts"),
            choices=[(it.pk, str(it)[:120]) for it in leading_alerts(now.incident, MOST_CHOICES)],
            widget=forms.CheckboxSelectMultiple,
        )


class SuggestingInput(forms.TextInput):
    """The browser offers these values while one types."""

    def __init__(self, values: list[str]) -> None:
        super().__init__({"list": "suggested", "autocomplete": "off"})
        self.values = values

    def render(self, *args: Any, **kwargs: Any) -> SafeString:
        options = format_html_join("", '<option value="{}">', ((it,) for it in self.values))
        field = super().render(*args, **kwargs)
        return format_html('{}<datalist id="suggested">{}</datalist>', field, options)


class ReportForm(CommandForm):
    def __init__(self, command: type[Command], now: Situation | None, request: Any) -> None:
        super().__init__(command, now, request)
        self.reporter = actor_for(request.user)
        self.fields["service"].widget = SuggestingInput(reportable_services(self.reporter))
        choices = [("", _("The service's owner")), *Team.objects.values_list("name", "name")]
        self.fields["team"] = forms.ChoiceField(label=_("Team"), choices=choices, required=False)

    def clean_service(self) -> str:
        """A program cannot type it again, so the API takes any name and loses no report."""
        if doubt := doubt_about(self.cleaned_data["service"], self.reporter):
            raise forms.ValidationError(doubt)
        return str(self.cleaned_data["service"])


class AssignForm(CommandForm):
    def adapt(self, now: Situation) -> None:
        self.fields["user"] = _person_field(now, _("Person"), _("Nobody"))


class PageForm(CommandForm):
    def adapt(self, now: Situation) -> None:
        self.fields["user"] = _person_field(now, _("Person"), "")
        self.fields["user"].initial = ""
        teams = [(name, name) for name in ("", *teams_with_a_route())]
        self.fields["team"] = forms.ChoiceField(label=_("Or a team"), choices=teams, required=False)


class FollowUpForm(CommandForm):
    def adapt(self, now: Situation) -> None:
        self.fields["owner"] = _person_field(now, _("Owner"))
        self.fields["due_on"].initial = str(timezone.localdate(clock.now()) + timedelta(days=7))
        for item in now.follow_ups:
            if str(item.pk) == self.typed.get("follow_up"):
                self.subject = item
                owner = item.owner and item.owner.get_username()
                self.initial.update(title=item.title, owner=owner, due_on=str(item.due_on))


class EditReportForm(CommandForm):
    # Generated prose that has changed is nobody's work. The command itself guards people's words.
    only_suggests = True

    def adapt(self, now: Situation) -> None:
        name = self.typed.get("section", SectionName.SUMMARY)
        if name not in SectionName.values:
            raise Http404
        self.section, self.now = SectionName(name), now
        self.fields["text"].label = self.section.label
        self.fields["text"].widget.attrs["rows"] = 12
        if self.is_bound or not versions_of(now).exists():
            return
        report = report_of(now)
        part = part_of(report, self.section)
        draft = draft_of(now, report) if self.typed.get("from_draft") else None
        drafted = draft.sections.get(name, "") if draft else ""
        self.initial.update(
            version=report.version,
            text=drafted or part.text,
            from_draft=bool(drafted or (part.words and part.words.from_draft)),
        )

    def refused(self, error: RefusedError) -> None:
        """Show the colleague's words beside what was typed, so that the two can be joined."""
        super().refused(error)
        if isinstance(error, ConflictError):
            report = report_of(self.now)
            self.data = self.typed.copy()
            self.data["version"] = str(report.version)
            self.fields["theirs"] = forms.CharField(
                label=_("What it says now"),
                help_text=_("Take what you need from it. Saving again replaces it."),
                widget=forms.Textarea({"rows": 5, "readonly": True}),
            )
            self.data["theirs"] = part_of(report, self.section).text


def _person_field(now: Situation, label: str, blank: str | None = None) -> forms.Field:
    """The actor is chosen at first. With `blank`, nobody need be."""
    names = dict(responders_of(now.incident).values_list("pk", "username"))
    return forms.ChoiceField(
        label=label,
        choices=[*([] if blank is None else [("", blank)]), *((n, n) for n in names.values())],
        initial=names.get(now.actor.user_id or 0),
        required=blank is None,
    )


FORMS = {
    "add_follow_up": FollowUpForm,
    "assign": AssignForm,
    "edit_follow_up": FollowUpForm,
    "edit_report": EditReportForm,
    "page_somebody": PageForm,
    "answer": AnswerForm,
    "diagnose": DiagnoseForm,
    "merge": MergeForm,
    "pin_check": PinForm,
    "report": ReportForm,
    "run_probe": ProbeForm,
    "split": SplitForm,
}


def run_form(
    request: Any,
    command: Any,
    form: Any,
    subject: object,
    back: str,
    run: Callable[[Any], HttpResponse],
) -> HttpResponse:
    """Run the command if its form is valid. Otherwise, or if it is refused, show the form."""
    status = 400 if form.is_bound else 200
    if form.is_valid():
        try:
            return run(
                command.parse(
                    form.payload() if isinstance(form, CommandForm) else form.cleaned_data
                )
            )
        except RefusedError as error:
            if isinstance(form, CommandForm):
                form.refused(error)
            else:
                form.add_error(None, str(error))
            status = error.http_status
            if isinstance(error, ConflictError):
                for sentence in _what_happened(subject, opened_at(request)):
                    form.add_error(None, sentence)
    context = {"label": command.label, "about": command.about, "form": form, "back": back}
    return TemplateResponse(
        request, "console/command.html", context | {"incident": subject}, status=status
    )


def _what_happened(subject: object, since: datetime | None) -> list[str]:
    if isinstance(subject, Incident):
        # The form may have been opened from a page that was out of date already.
        return meanwhile.of_incident(subject.pk, since) or meanwhile.of_incident(subject.pk)
    return meanwhile.of_rows([subject], since) if isinstance(subject, Model) else []


def _target_field(kinds: Any, through: tuple[str, ...] = ()) -> forms.Field:
    targets = Target.objects.filter(kind__in=kinds)
    if through:
        targets = targets.filter(connection__kind__in=through)
    names = targets.values_list("name", "name")
    choices = [("", _("The one that fits")), *names]
    return forms.ChoiceField(label=_("Target"), choices=choices, required=False)
