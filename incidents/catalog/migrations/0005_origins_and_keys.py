from typing import Any

from django.db import migrations
from django.db.models import Q
from django.utils import timezone


def mark_discovered(apps: Any, schema_editor: Any) -> None:
    """What a connection showed, and no person ever wrote to or referred to."""
    service_model, host_model = (apps.get_model("catalog", name) for name in ("Service", "Host"))
    calls = apps.get_model("catalog", "Dependency").objects
    replicas = apps.get_model("catalog", "Replica").objects
    entries = apps.get_model("core", "AuditEntry").objects
    found, now = calls.exclude(found_by=None), timezone.now()
    replicas.update(last_seen_at=now)

    def unwritten(model: Any) -> Any:
        about = entries.filter(object_type=model._meta.label_lower)
        return model.objects.exclude(pk__in=set(about.values_list("object_id", flat=True)))

    seen = Q(pk__in=found.values("caller")) | Q(pk__in=found.values("callee"))
    services = unwritten(service_model).filter(seen | Q(pk__in=replicas.values("service")))
    for end in ("caller", "callee"):
        services = services.exclude(pk__in=calls.filter(found_by=None).values(end))
    for service in services.filter(hosts=None, criticality="normal"):
        service.origin, service.last_seen_at = "discovered", now
        service.discovered = {"team_id": service.team_id}
        service.save()
    hosts = unwritten(host_model).exclude(addresses=[]).filter(aliases=[], team=None, services=None)
    hosts.update(origin="discovered", last_seen_at=now)


def tie_targets(apps: Any, schema_editor: Any) -> None:
    service_model, host_model = (apps.get_model("catalog", name) for name in ("Service", "Host"))
    for target in apps.get_model("catalog", "Target").objects.all():
        if name := target.service[:253]:
            known = service_model.objects.filter(name=name).first()
            target.catalog_service = known or service_model.objects.create(
                name=name, origin="target"
            )
        if name := (target.host or target.node)[:253]:
            known = (
                host_model.objects.filter(name=name).first()
                or (
                    host_model.objects.filter(
                        Q(aliases__contains=[name]) | Q(addresses__contains=[name])
                    )
                ).first()
            )
            target.catalog_host = known or host_model.objects.create(name=name, origin="target")
        target.save()


class Migration(migrations.Migration):
    dependencies = [("catalog", "0004_identity"), ("core", "0001_initial")]

    operations = [
        migrations.RunPython(mark_discovered, migrations.RunPython.noop),
        migrations.RunPython(tie_targets, migrations.RunPython.noop),
    ]
