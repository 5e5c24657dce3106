from collections.abc import Mapping

import pydantic
from django.core.exceptions import ValidationError
from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models
from django.utils.translation import gettext as _

from aiops.core.errors import RefusedError, describe
from incidents.catalog.models import Target
from remediation.actions.base import Risk
from remediation.scripts import gate
from remediation.scripts.templates import PARAMETERS, check_template, fill

HOST_KINDS = (Target.Kind.PROCESS, Target.Kind.FOLDER, Target.Kind.HOST)
_TEMPLATES = ("argv", "undo_argv", "status_argv")


class Command(models.Model):
    """A site's own script, which the `run_script` action may run."""

    name = models.SlugField(max_length=100, unique=True)
    description = models.TextField(blank=True, help_text="What it does, for the approver.")
    argv = models.JSONField(
        "command", help_text='As ["/usr/local/bin/set-pool", "--size={size}"]. No shell reads it.'
    )
    undo_argv = models.JSONField(
        "undo command", default=list, blank=True, help_text="Without one, it cannot be undone."
    )
    status_argv = models.JSONField(
        "status command",
        default=list,
        blank=True,
        help_text="Prints the setting that the command changes, through the read connection. "
        "If someone else changes that, neither the command nor its undo runs.",
    )
    parameters = models.JSONField(
        default=dict,
        blank=True,
        help_text='As {"size": {"type": "integer", "min": 1, "max": 50}}. The other types are '
        '"choice", with "choices", and "word", with an optional "pattern".',
    )
    danger = models.CharField(
        choices=Risk, default=Risk.MEDIUM, help_text="Only an admin can approve a high one."
    )
    timeout_seconds = models.PositiveSmallIntegerField(
        default=60, validators=[MinValueValidator(1), MaxValueValidator(240)]
    )
    targets = models.ManyToManyField(
        Target,
        related_name="commands",
        limit_choices_to={"kind__in": HOST_KINDS},
        help_text="It runs only on the machines of these.",
    )

    class Meta:
        ordering = ["name"]
        verbose_name = "script"

    def __str__(self) -> str:
        return self.name

    def clean(self) -> None:
        self.parameters = self.parameters or {}
        self.undo_argv, self.status_argv = self.undo_argv or [], self.status_argv or []
        try:
            parameters = PARAMETERS.validate_python(self.parameters)
        except pydantic.ValidationError as error:
            raise ValidationError({"parameters": describe(error)}) from None
        for field in _TEMPLATES:
            if not (template := getattr(self, field)):
                continue
            if not isinstance(template, list) or not all(isinstance(w, str) for w in template):
                raise ValidationError({field: _("Give a list of strings, one for each argument.")})
            try:
                check_template(template, parameters)
                self._check_danger(field, template)
            except RefusedError as error:
                raise ValidationError({field: str(error)}) from None

    def filled(self, values: Mapping[str, str | int]) -> dict[str, list[str]]:
        """Each template that it has, by its field's name, as the arguments to run."""
        parameters = PARAMETERS.validate_python(self.parameters)
        commands = {}
        for field in _TEMPLATES:
            if template := getattr(self, field):
                commands[field] = fill(template, parameters, values)
                self._check_danger(field, commands[field])
        return commands

    def _check_danger(self, field: str, argv: list[str]) -> None:
        least = gate.least_danger(argv)
        if field == "status_argv" and least == Risk.HIGH:
            raise RefusedError(_("A status command runs without approval, so it may only read."))
        if self.danger in Risk.values[: Risk.values.index(least)]:
            raise RefusedError(
                _("This command's danger is at least %(least)s, not %(danger)s.")
                % {"least": least, "danger": self.danger}
            )
