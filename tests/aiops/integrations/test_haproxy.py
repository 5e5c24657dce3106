from incidents.catalog.target_identity import overlap, registered_identity
from tests.support.probing import make_target


def test_one_proxy_that_is_registered_twice_is_one_thing_to_reserve(local_machine):
    def identity(name, **config):
        return registered_identity(
            make_target(name, "haproxy", local_machine.reader, config=config)
        )

    first = identity("first", socket="/run/read.sock", admin_socket="/run/admin.sock")

    assert overlap(first, identity("second", socket="/var/run/admin.sock"))
    assert not overlap(first, identity("another", socket="/run/another.sock"))
