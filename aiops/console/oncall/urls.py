from django.urls import path

from aiops.console.oncall import channels, editor, handover, paged, schedules

_ONE = "on-call/schedules/<slug:schedule>"
urlpatterns = [
    path("on-call/", schedules.overview, name="on_call"),
    path("on-call/hand-over/", handover.handover, name="handover"),
    path("on-call/new/", editor.edit, name="new_schedule"),
    path("on-call/subscribe/", schedules.subscribe, name="subscribe"),
    path(f"{_ONE}/", schedules.calendar, name="schedule"),
    path(f"{_ONE}/shifts.ics", schedules.export, name="export_schedule"),
    path(f"{_ONE}/edit/", editor.edit, name="edit_schedule"),
    path(f"{_ONE}/delete/", editor.delete, name="delete_schedule"),
    path(f"{_ONE}/override/", schedules.override, name="override"),
    path(f"{_ONE}/overrides/<int:id>/cancel/", schedules.cancel, name="cancel_override"),
    path(f"{_ONE}/swap/", schedules.swap, name="swap"),
    path("profile/channels/new/", channels.add, name="add_channel"),
    path("profile/channels/<int:id>/", channels.change, name="own_channel"),
    path("incidents/<int:id>/page/", paged.paged, name="paged"),
]
