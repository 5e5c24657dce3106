from concurrent.futures import ThreadPoolExecutor
from threading import Event

from incidents.alerts.ingest.group_commit import GroupCommit
from tests.support.servers import wait_until


def submit_behind_a_first(items):
    """Return each item's result or error, and the groups in which they were worked on."""
    groups, release = [], Event()

    def work(group):
        groups.append(sorted(group))
        release.wait()
        return [100 // item for item in group]

    group_commit = GroupCommit(work)
    with ThreadPoolExecutor(1 + len(items)) as threads:
        threads.submit(group_commit.submit, 1)
        wait_until(lambda: groups, "the first to start")
        futures = [threads.submit(group_commit.submit, item) for item in items]
        wait_until(lambda: len(group_commit._waiting) == len(items), "the others to queue")
        release.set()
    return [future.exception() or future.result() for future in futures], groups


def test_those_who_queue_are_served_together_and_each_gets_its_own_result():
    assert submit_behind_a_first([2, 4, 5]) == ([50, 25, 20], [[1], [2, 4, 5]])


def test_only_the_cause_of_a_shared_failure_gets_the_error():
    (before, cause, after), _ = submit_behind_a_first([2, 0, 5])
    assert (before, type(cause), after) == (50, ZeroDivisionError, 20)
