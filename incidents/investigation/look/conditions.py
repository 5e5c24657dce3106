"""The small language of signs: arithmetic and comparisons over figures in time."""

import ast
import operator
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, lru_cache, reduce
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: np.divide,
    ast.USub: operator.neg,
    ast.Eq: operator.eq,
    # Unknown differs from nothing.
    ast.NotEq: lambda left, right: (left < right) | (left > right),
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.Not: lambda value: ~truth(value),
}
_SYNTAX = (
    ast.Expression,
    ast.BinOp,
    ast.BoolOp,
    ast.UnaryOp,
    ast.Load,
    ast.And,
    ast.Or,
    *_OPERATORS,
)
_LEAST_HISTORY = 3
# Where the site's own rule says that a figure is too high, it need only have risen so much.
_RISEN = 1.1


@dataclass(frozen=True)
class Clock:
    """The times at which figures have values. The last is now."""

    times: Floats
    # When the first alert's condition began to hold.
    onset: float
    # How long before that its cause may have begun.
    lead: float

    @property
    def step(self) -> float:
        return float(self.times[1] - self.times[0])

    def is_old(self, since: float | None) -> bool:
        return is_old(since, self.onset, self.lead)

    def unknown(self) -> Floats:
        return np.full(len(self.times), np.nan)


class Subject(Protocol):
    def values(self, figure: str) -> Floats: ...

    def is_alerted(self, figure: str) -> bool: ...

    def siblings(self) -> list["Subject"]: ...


def is_old(since: float | None, onset: float, lead: float) -> bool:
    """It was already so well before the trouble began."""
    return since is not None and since < onset - lead


@lru_cache(maxsize=1024)
def constant(value: float, length: int) -> Floats:
    """Shared, and so read-only."""
    values = np.full(length, float(value))
    values.flags.writeable = False
    return values


def truth(values: Any) -> Any:
    return np.abs(values) > 0


def _before(values: Floats, clock: Clock, percentile: int) -> Floats:
    earlier = np.sort(values[(clock.times < clock.onset) & np.isfinite(values)])
    if len(earlier) < _LEAST_HISTORY:
        return clock.unknown()
    return np.full(len(values), earlier[len(earlier) * percentile // 100])


def _recent(values: Floats, clock: Clock) -> Floats:
    # Further back are the traces of an earlier fault.
    start = np.searchsorted(clock.times, clock.onset - min(clock.lead / 2, 2 * clock.step))
    return np.concatenate([values[:start], np.fmax.accumulate(values[start:])])


def _last(values: Floats, clock: Clock) -> Floats:
    known = np.where(np.isfinite(values), np.arange(len(values)), 0)
    return values[np.maximum.accumulate(known)]


def _jumps(values: Floats, clock: Clock) -> Floats:
    # A start time that is worked out from an uptime wobbles by a second or so.
    rises = np.diff(_last(values, clock), prepend=np.nan) > 2
    return np.cumsum(rises & (clock.times >= clock.onset - clock.lead)).astype(float)


FUNCTIONS: dict[str, Callable[[Floats, Clock], Floats]] = {
    # The low end of what it was before, so that an earlier fault does not pass for normal.
    "usual": lambda values, clock: _before(values, clock, 25),
    "typical": lambda values, clock: _before(values, clock, 50),
    "recent": _recent,
    "last": _last,
    "jumps": _jumps,
    "known": lambda values, clock: np.isfinite(values).astype(float),
    "abs": lambda values, clock: np.abs(values),
    "ago": lambda values, clock: clock.times - values,
}


@dataclass(frozen=True)
class Condition:
    tree: ast.expr
    # In the order in which they are written.
    figures: tuple[str, ...]

    def over(self, subject: Subject, clock: Clock) -> Floats:
        """NaN where a figure is unknown. A comparison with NaN is false."""
        with np.errstate(all="ignore"):
            return _evaluate(self.tree, subject, clock)


@cache
def parse(text: str) -> Condition:
    """Raises ValueError for anything but the language itself."""
    try:
        tree = ast.parse(" ".join(text.split()), mode="eval")
    except SyntaxError as error:
        raise ValueError(f"{text!r}: {error.msg}") from None
    names, functions = [], set()
    for node in ast.walk(tree):
        match node:
            case ast.Call(ast.Name(name) as function, [_], []) if name in {*FUNCTIONS, "siblings"}:
                functions.add(function)
            case ast.Call(ast.Name("alerted") as function, [ast.Name()], []):
                functions.add(function)
            case ast.Name():
                names.append(node)
            case ast.Constant(int() | float()) | ast.Compare(ops=[_]):
                pass
            case _ if not isinstance(node, _SYNTAX):
                raise ValueError(f"{text!r}: {type(node).__name__} has no place in a sign")
    names.sort(key=lambda node: node.col_offset)
    return Condition(tree.body, tuple(dict.fromkeys(n.id for n in names if n not in functions)))


def _evaluate(node: ast.expr, subject: Subject, clock: Clock) -> Floats:
    def apply(op: ast.AST, *operands: ast.expr) -> Floats:
        values = [_evaluate(operand, subject, clock) for operand in operands]
        return np.asarray(_OPERATORS[type(op)](*values), dtype=float)

    match node:
        case ast.Name(name):
            return subject.values(name)
        case ast.Constant(int(number) | float(number)):
            return constant(number, len(clock.times))
        case ast.BinOp(left, op, right) | ast.Compare(left, [op], [right]):
            return apply(op, left, right)
        case ast.BoolOp(op, operands):
            return _joined(op, operands, subject, clock)
        case ast.UnaryOp(op, operand):
            return apply(op, operand)
        case ast.Call(ast.Name("siblings"), [argument]):
            # The best of them: one healthy sibling is enough to tell a difference by.
            theirs = [_evaluate(argument, other, clock) for other in subject.siblings()]
            return reduce(np.fmin, theirs, clock.unknown())
        case ast.Call(ast.Name("alerted"), [ast.Name(figure)]):
            values = subject.values(figure)
            risen = values > _RISEN * _before(values, clock, 25)
            return (risen & subject.is_alerted(figure)).astype(float)
        case ast.Call(ast.Name(name), [argument]):
            return FUNCTIONS[name](_evaluate(argument, subject, clock), clock)
    raise AssertionError(node)


def _joined(op: ast.boolop, operands: list[ast.expr], subject: Subject, clock: Clock) -> Floats:
    held = truth(_evaluate(operands[0], subject, clock))
    for operand in operands[1:]:
        if isinstance(op, ast.Or):
            held = held | truth(_evaluate(operand, subject, clock))
        elif held.any():
            # Most signs fail at their first comparison, and the rest is spared.
            held = held & truth(_evaluate(operand, subject, clock))
    return held.astype(float)
