"""What an admin form checks beyond its model: rows that are doubled, and what a save cuts off."""

from collections.abc import Callable
from typing import Any

from django import forms
from django.db import models
from django.utils.html import format_html, format_html_join
from django.utils.translation import gettext as _

from aiops.core.secrets import hash_token

_ANYWAY = '{}<label class="anyway"><input type="checkbox" name="save_anyway" value="{}"> {}</label>'


class CheckedForm(forms.ModelForm[Any]):
    # Why the database has just refused this very form.
    refusal = ""
    # Takes the stored row and the edited one.
    warnings: Callable[[Any, Any], list[str]]

    def _post_clean(self) -> None:
        super()._post_clean()  # type: ignore[misc]
        if self.refusal:
            self.add_error(None, self.refusal)
        if self.errors:
            return
        stored = type(self.instance)._base_manager.filter(pk=self.instance.pk or 0).first()
        if warnings := stored and self.warnings(stored, self.instance):
            # The tick counts only for the warnings that were read.
            read = hash_token(" ".join(warnings))[:12]
            if self.data.get("save_anyway") != read:
                said = format_html_join(" ", "{}", ([warning] for warning in warnings))
                self.add_error(None, format_html(_ANYWAY, said, read, _("Save anyway")))


class UniqueRows(forms.BaseInlineFormSet[Any, Any, Any]):
    """Django checks no unique constraint that includes a field which the form does not have."""

    def clean(self) -> None:
        super().clean()
        rows = [it for it in self.forms if it.is_valid() and not it.cleaned_data.get("DELETE")]
        rows = [form for form in rows if form.instance.pk or form.has_changed()]
        unlisted: Any = []
        assert self.model
        if self.instance.pk:
            unlisted = self.model._base_manager.filter(**{self.fk.name: self.instance}).exclude(
                pk__in=[form.instance.pk for form in self.initial_forms]
            )
        for constraint in self.model._meta.total_unique_constraints:
            taken = {self._key(constraint, row) for row in unlisted}
            for form in rows:
                if (key := self._key(constraint, form.instance)) in taken:
                    form.add_error(None, _("This is there already."))
                taken.add(key)

    def _key(self, constraint: models.UniqueConstraint, row: models.Model) -> object:
        key = tuple(row.serializable_value(it) for it in constraint.fields if it != self.fk.name)
        return object() if None in key and constraint.nulls_distinct is not False else key
