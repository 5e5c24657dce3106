from django import template

from aiops.sso.views import provider_name

register = template.Library()
register.simple_tag(provider_name)
