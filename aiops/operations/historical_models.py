"""Makes migrating quick.

After each operation that touches a relation, Django builds anew every model that is linked to the
changed one. Here nearly all are, so that took nine tenths of a first start.
"""

from collections.abc import Iterator
from contextlib import contextmanager

from django.db.migrations.state import ProjectState


def _reload_model(
    state: ProjectState, app_label: str, model_name: str, delay: bool = False
) -> None:
    if "apps" in vars(state):
        # With this, Django builds them all before a data migration, which follows relations.
        state.is_delayed = True
        state.apps.unregister_model(app_label, model_name)
        state.apps.render_multiple([state.models[app_label, model_name]])


@contextmanager
def rebuilt_one_by_one() -> Iterator[None]:
    """A test holds the schema that comes of this against that of Django's own way."""
    djangos = ProjectState.reload_model
    ProjectState.reload_model = _reload_model  # type: ignore[method-assign,assignment]
    try:
        yield
    finally:
        ProjectState.reload_model = djangos  # type: ignore[method-assign]
