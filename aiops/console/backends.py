from typing import Any

from django.contrib.auth.backends import ModelBackend

from aiops.core.roles import Role
from incidents.catalog.access import actor_for


def is_admin(user: Any) -> bool:
    if not hasattr(user, "is_admin"):
        # The admin site asks once for every model on every page.
        user.is_admin = user.is_active and actor_for(user).can(Role.ADMIN)
    return user.is_admin


class RoleBackend(ModelBackend):
    """Django's model permissions follow from the role: an admin has all, anyone else none."""

    def has_perm(self, user_obj: Any, perm: str, obj: Any = None) -> bool:
        return is_admin(user_obj)

    def has_module_perms(self, user_obj: Any, app_label: str) -> bool:
        return is_admin(user_obj)
