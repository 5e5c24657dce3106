from django import template

from aiops.login.views import provider_name

register = template.Library()
register.simple_tag(provider_name)
