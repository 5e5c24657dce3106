import threading
from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, TypeVar

T = TypeVar("T")
R = TypeVar("R")


@dataclass(slots=True)
class _Submission(Generic[T, R]):
    item: T
    taken: bool = False
    result: R | None = None


class GroupCommit(Generic[T, R]):
    """Threads that arrive while one is at work are served together, by the next of them.

    Nobody waits for company, so it costs nothing until there is a queue.
    """

    def __init__(self, work: Callable[[list[T]], list[R]]) -> None:
        self._work = work
        self._waiting: list[_Submission[T, R]] = []
        self._working = threading.Lock()

    def submit(self, item: T) -> R:
        submission: _Submission[T, R] = _Submission(item)
        self._waiting.append(submission)
        with self._working:
            if not submission.taken:
                self._serve_waiting()
        # After a shared failure each goes alone, so that only its cause gets the error.
        return self._work([item])[0] if submission.result is None else submission.result

    def _serve_waiting(self) -> None:
        group = self._waiting[:]
        del self._waiting[: len(group)]
        for submission in group:
            submission.taken = True
        try:
            results = self._work([submission.item for submission in group])
        except Exception:
            if len(group) == 1:
                raise
        else:
            for submission, result in zip(group, results, strict=True):
                submission.result = result
