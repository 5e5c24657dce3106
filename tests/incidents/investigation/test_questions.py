import pytest

from aiops.connectors.models import Connection
from incidents.catalog.models import Target
from incidents.investigation.questions import sources_of


@pytest.mark.parametrize(
    ("kind", "config", "address"),
    [
        ("memcached", {"host": "cache1"}, ("cache1", 11211)),
        ("redis", {"host": "cache1"}, ("cache1", 6379)),
        ("redis", {"host": "cache1", "port": 6380}, ("cache1", 6380)),
        ("redis", {"socket": "/run/redis.sock"}, ("", 0)),
    ],
)
def test_a_server_is_known_by_its_port_even_if_that_is_the_default(kind, config, address):
    connection = Connection(name="cache", kind=kind, config=config)
    target = Target(name="cache", kind="database", service="cache", connection=connection)

    (source,) = sources_of([target], target.resource, {})

    assert source.address == address
