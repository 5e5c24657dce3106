from allauth.account.models import EmailAddress
from allauth.socialaccount.models import SocialAccount, SocialApp, SocialToken
from django.contrib import admin
from django.db.models import ManyToManyField
from unfold.widgets import UnfoldAdminCheckboxSelectMultipleWidget

from aiops.audit.admin_base import AuditedAdmin
from aiops.sso.models import GroupRule

# They stay empty, and their pages would not be audited.
admin.site.unregister([EmailAddress, SocialAccount, SocialApp, SocialToken])


@admin.register(GroupRule)
class GroupRuleAdmin(AuditedAdmin):
    formfield_overrides = {ManyToManyField: {"widget": UnfoldAdminCheckboxSelectMultipleWidget}}
    list_display = ["group", "role", "confined"]
    search_fields = ["group"]
