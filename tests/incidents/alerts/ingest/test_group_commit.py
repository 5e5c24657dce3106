import asyncio
from concurrent.futures import ThreadPoolExecutor
from threading import Event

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
