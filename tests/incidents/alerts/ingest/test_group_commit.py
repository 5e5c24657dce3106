import asyncio
from concurrent.futures import ThreadPoolExecutor
from threading import Event

from incidents.alerts.ingest import group_commit as module
from incidents.alerts.ingest.group_commit import GroupCommit


def submit_behind_a_first(items):
    """Return each item's result or error, and the groups in which they were worked on."""
    groups, started, release = [], Event(), Event()

    def work(group):
        if group != [50]:
            groups.append(group)
            started.set()
            release.wait()
        return [100 // item for item in group]

    async def submit(group_commit):
        first = group_commit.submit("one", 1)
        await asyncio.to_thread(started.wait)
        results = [group_commit.submit("one", item) for item in items]
        assert await group_commit.submit("another key does not wait", 50) == 2
        release.set()
        await first
        return await asyncio.gather(*results, return_exceptions=True)

    with ThreadPoolExecutor(2) as threads:
        return asyncio.run(submit(GroupCommit(work, threads))), groups


def test_those_who_queue_are_served_together_and_each_gets_its_own_result():
    assert submit_behind_a_first([2, 4, 5]) == ([50, 25, 20], [[1], [2, 4, 5]])


def test_only_the_cause_of_a_shared_failure_gets_the_error():
    (before, cause, after), _ = submit_behind_a_first([2, 0, 5])
    assert (before, type(cause), after) == (50, ZeroDivisionError, 20)


def groups_of_senders(*turns):
    """Each sender submits so many times, and takes a while to come again after an answer."""
    groups = []

    async def keep_sending(group_commit, number):
        for _ in range(turns[number]):
            await group_commit.submit("one", number)
            await asyncio.sleep(number / 100)

    async def scene(group_commit):
        await asyncio.gather(*(keep_sending(group_commit, n) for n in range(len(turns))))

    with ThreadPoolExecutor(1) as threads:
        asyncio.run(scene(GroupCommit(lambda group: groups.append(group) or group, threads)))
    return [sorted(group) for group in groups]


def test_those_who_queued_stay_one_group_and_a_lone_sender_never_waits(monkeypatch):
    monkeypatch.setattr(module, "GATHER_SECONDS", 3600)

    assert groups_of_senders(3, 3, 3) == [[0, 1, 2]] * 3
    assert groups_of_senders(3) == [[0]] * 3


def test_a_sender_that_does_not_come_again_is_not_waited_for():
    assert groups_of_senders(3, 1) == [[0, 1], [0], [0]]
