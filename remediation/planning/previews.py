"""What the approver reads of a step that follows others of its kind on the same target."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from django.utils.translation import gettext as _

from aiops.core.errors import RefusedError
from aiops.core.language import recorded
from aiops.core.types import JsonObject
from incidents.catalog.models import Target
from remediation.actions.base import Action, Preview, Snapshot
from remediation.planning.flow import Place

# More ways for a step to turn out than this are more than anyone reads.
_MOST_OUTCOMES = 4


@dataclass(frozen=True)
class Earlier:
    action: Action
    snapshot: Snapshot
    place: Place


def preview_after(
    earlier: Sequence[Earlier], action: Action, target: Target, snapshot: Snapshot, place: Place
) -> Preview:
    """From each state that the earlier steps can leave, since a branch may or may not run."""
    states = [snapshot.bound]
    for step in earlier:
        if step.place.excludes(place):
            continue
        left = [_overlaid(state, step, target) for state in states]
        possible = left if step.place.runs_if(place) else [*left, *states]
        states = [state for n, state in enumerate(possible) if state not in possible[:n]]
        if len(states) > _MOST_OUTCOMES:
            raise RefusedError(
                _("Too many branches change %(target)s to say what each would do.")
                % {"target": target}
            )
    previews = [action.preview(target, replace(snapshot, bound=state)) for state in states]

    def either(texts: list[str]) -> str:
        first, *others = dict.fromkeys(texts)
        instead = (recorded("Or, by an earlier condition: %(text)s", text=text) for text in others)
        return " ".join([first, *instead])

    return replace(
        max(previews, key=lambda preview: preview.blast_radius),
        change=either([preview.change for preview in previews]),
        undo=either([preview.undo for preview in previews]),
    )


def _overlaid(state: JsonObject, step: Earlier, target: Target) -> JsonObject:
    known = {name: state.get(name, value) for name, value in step.snapshot.bound.items()}
    left = step.action.leaves(target, replace(step.snapshot, bound=known))
    return state | {name: value for name, value in left.items() if name in state}
