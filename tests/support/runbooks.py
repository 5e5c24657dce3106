from runbooks.models import RunbookVersion
from runbooks.schema import Definition


def full(percent=90, **more):
    return {"probe": "disk_usage", "op": ">", "value": percent, **more}


def definition(name="logs-full", checks=None, failure_mode="disk full", **more):
    diagnose = {"cause": "Logs fill ${service}.", "failure_mode": failure_mode}
    body = {
        "name": name,
        "title": "Logs fill the disk",
        "detect": {"alerts": ["WritesFailing"]},
        "diagnose": diagnose | {"checks": checks or [full()]},
        "action": [{"action": "clean_disk"}],
    }
    return Definition.model_validate(body | more)


def awaiting_review():
    return RunbookVersion.objects.filter(status=RunbookVersion.Status.DRAFT).order_by("pk")
