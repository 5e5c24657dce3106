from django.urls import path

from aiops.console.coverage import pages, steps

urlpatterns = [
    path("services/", pages.coverage, name="coverage"),
    path("services/rules/", pages.alert_rules, name="alert_rules"),
    path("services/rules/read/", pages.read_rules, name="read_rules"),
    path("services/hosts/", steps.connect_hosts, name="connect_hosts"),
    path("services/hosts/search/", steps.search_hosts, name="search_hosts"),
    path("services/suggestions/", steps.suggestions, name="suggestions"),
    path("services/owners/", steps.owner_label, name="owner_label"),
    path("services/<int:id>/", pages.service, name="service"),
    path("services/<int:id>/look/", pages.look_now, name="ask_for_look"),
    path("services/<int:id>/account/", steps.add_account, name="add_account"),
    path("services/<int:id>/endpoint/", steps.add_endpoint, name="add_endpoint"),
]
