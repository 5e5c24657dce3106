from aiops.jobs.queue import Queue
from aiops.local import stack


def test_every_queue_gets_a_worker():
    assert sorted(stack.QUEUES) == sorted(Queue)
