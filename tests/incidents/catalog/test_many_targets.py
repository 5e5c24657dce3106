import pytest
from django.db.models.signals import post_init

from aiops.connectors.models import Connection
from aiops.core import yamlfile
from incidents.catalog.models import Host, Target
from incidents.catalog.resource import Resource
from incidents.catalog.targets import targets_for

pytestmark = pytest.mark.django_db


def register(**parts_by_name):
    here = Connection.objects.create(name="here", kind="local")
    Target.objects.bulk_create(
        Target(name=name, kind="process", connection=here, **parts)
        for name, parts in parts_by_name.items()
    )


def found(**parts):
    return [target.name for target in targets_for(Resource(**parts))]


def test_only_the_targets_that_share_a_part_are_loaded():
    register(**{f"t{n}": {"service": f"s{n}", "host": f"h{n}"} for n in range(200)})
    loaded = []

    def note(instance, **_):
        loaded.append(instance)

    post_init.connect(note, Target)
    try:
        assert found(service="s7", host="h7") == ["t7"]
        assert found(namespace="shop") == []
    finally:
        post_init.disconnect(note, Target)
    assert len(loaded) == 1


@pytest.mark.parametrize("name", ["db1", "primary", "10.0.0.7"])
def test_a_host_is_found_by_any_of_its_names_but_not_by_one_that_another_claims(name):
    Host.objects.create(name="db1", aliases=["primary"], addresses=["10.0.0.7", "10.0.0.9"])
    Host.objects.create(name="db2", aliases=["10.0.0.9"])
    hosts = {"a": "db1", "b": "primary", "c": "10.0.0.7", "d": "10.0.0.9", "e": "db2"}
    register(**{target: {"host": host} for target, host in hosts.items()})

    assert found(host=name) == ["a", "b", "c"]
    assert found(host="db2") == ["d", "e"]


def test_a_configuration_may_be_larger_than_a_runbook(monkeypatch):
    monkeypatch.setattr(yamlfile, "MAX_NODES", 100)
    monkeypatch.setattr(yamlfile, "MAX_BYTES", 1000)
    content = yamlfile.dump({"services": [{"name": f"s{n}"} for n in range(100)]}).encode()

    assert yamlfile.load(content, "site.yaml", yamlfile.CONFIGURATION_SCALE).data["services"]
    with pytest.raises(yamlfile.FileError, match="larger than 1,000"):
        yamlfile.load(content, "runbook.yaml")
