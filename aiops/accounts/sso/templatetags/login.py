from django import template

from aiops.accounts.sso.views import provider_name

register = template.Library()
register.simple_tag(provider_name)
