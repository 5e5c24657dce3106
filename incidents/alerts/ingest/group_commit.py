import threading
from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, TypeVar

T = TypeVar("T")
R = TypeVar("R")


@dataclass(slots=True)
class _Seat(Generic[T, R]):
    item: T
    taken: bool = False
    result: R | None = None


class Carpool(Generic[T, R]):
    """Threads that arrive while one is at work are served together, by the next of them.

    Nobody waits for company, so it costs nothing until there is a queue.
    """

    def __init__(self, work: Callable[[list[T]], list[R]]) -> None:
        self._work = work
        self._waiting: list[_Seat[T, R]] = []
        self._driving = threading.Lock()

    def submit(self, item: T) -> R:
        seat: _Seat[T, R] = _Seat(item)
        self._waiting.append(seat)
        with self._driving:
            if not seat.taken:
                self._drive()
        # After a shared failure each goes alone, so that only its cause gets the error.
        return self._work([item])[0] if seat.result is None else seat.result

    def _drive(self) -> None:
        seats = self._waiting[:]
        del self._waiting[: len(seats)]
        for seat in seats:
            seat.taken = True
        try:
            results = self._work([seat.item for seat in seats])
        except Exception:
            if len(seats) == 1:
                raise
        else:
            for seat, result in zip(seats, results, strict=True):
                seat.result = result
