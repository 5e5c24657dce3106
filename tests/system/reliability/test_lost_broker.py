from contextlib import suppress

import kombu
from redis import RedisError

from aiops.jobs.worker import app
from aiops.local import programs
from tests.support.servers import free_port, running


def test_a_wake_up_that_is_taken_as_the_broker_dies_leaves_room_for_the_next(tmp_path):
    port, options = free_port(), app.conf.broker_transport_options
    argv = [programs.valkey(), "--bind", "127.0.0.1", "--port", port, "--save", ""]
    link = kombu.Connection(f"redis://127.0.0.1:{port}", transport_options=options)
    with running(argv, tmp_path / "valkey.log", port, cwd=tmp_path):
        queue = link.SimpleQueue("remediation")
        queue.channel.basic_qos(prefetch_count=1)
        queue.put("work")
        message = queue.get_nowait()
        assert not queue.channel.qos.can_consume()

    with suppress(RedisError):
        message.ack()

    assert queue.channel.qos.can_consume()
    link.collect()
