"""What the integrations know, as each one's `signs.yaml` declares it."""

import re
from collections.abc import Iterator
from enum import IntEnum, StrEnum
from functools import cache
from typing import Annotated, Any, Literal, Self, get_args

import re2
from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from aiops.core import yamlfile
from aiops.core.registry import integrations
from aiops.core.types import Schema
from incidents.investigation.look import conditions

Unit = Literal["count", "bytes", "seconds", "share", "per_second", "cores", "time", "plain"]
# {figure}, {word}, or {a condition's arithmetic:unit}.
PLACEHOLDER = re.compile(r"\{([^{}:]+)(?::(\w+))?\}")
# Left out when a value in it is unknown.
OPTIONAL = re.compile(r"\[([^\[\]]*\{[^\[\]]*)\]")
COMMAND = re.compile(r"(`[^`]*`)")
# What the look itself gives to the sentences of any sign.
_LOOKS_WORDS = {
    *("it", "service", "host", "instance", "port", "ports", "scrape_error"),
    *("caller", "server", "address", "error", "hoarder", "users"),
}


class Tier(IntEnum):
    """Where no calls are known, each is taken to depend on those after it."""

    PROBER = 0
    PROXY = 1
    SERVICE = 2
    BACKEND = 3
    MACHINE = 4
    # Nothing depends on it.
    MONITORING = -1


class Harm(StrEnum):
    # It says that something is wrong, and not why.
    SYMPTOM = "symptom"
    BREAKS = "breaks"
    SLOWS = "slows"
    # No request suffers from it yet. It is a cause only of an alert that is about it.
    RISK = "risk"
    CHANGE = "change"


def _condition(text: str) -> str:
    conditions.parse(text)
    return text


def _pattern(text: str) -> str:
    try:
        re2.compile(text)
    except re2.error as error:
        raise ValueError(f"{text!r} is not in RE2's syntax: {error}") from None
    return text


def _tier(name: Any) -> Tier:
    if (tier := Tier.__members__.get(str(name).upper())) is None:
        raise ValueError(f"must be one of {', '.join(it.name.lower() for it in Tier)}")
    return tier


def _listed(given: Any) -> Any:
    return [given] if isinstance(given, str) else given


ConditionText = Annotated[str, AfterValidator(_condition)]
Pattern = Annotated[str, AfterValidator(_pattern)]
Patterns = Annotated[list[Pattern], BeforeValidator(_listed)]
Texts = Annotated[list[str], BeforeValidator(_listed)]


class Figure(Schema):
    # PromQL for one instance; of several, the first that has data. With none, a reader gives it.
    query: Texts = []
    unit: Unit = "count"
    # The labels that tell its series apart within an instance.
    by: Texts = []
    # For the ranker.
    means: Literal["", "traffic", "errors", "latency", "waiting", "saturation"] = ""

    @model_validator(mode="before")
    @classmethod
    def _from_query(cls, given: Any) -> Any:
        return {"query": given} if isinstance(given, str | list) else given or {}


class Sign(Schema):
    failure_mode: str
    # A part in [brackets] is left out if a value in it is unknown.
    says: str
    advice: str = ""
    holds: ConditionText | None = None
    # It has no condition: its integration's examination reports it by this name.
    reported_as: str = ""
    own_log: Patterns = []
    # What its clients write. In the server's own log, it counts too.
    callers_log: Patterns = []
    # With this true of the blamed replica, its log lines prove nothing.
    unless: ConditionText | None = None
    # Then the fault is the caller's, with this failure mode.
    otherwise: str = ""
    # The line is written once, as the fault begins, and not for each request.
    once: bool = False
    # When it began, if a figure says so.
    since: ConditionText | None = None
    harm: Harm = Harm.BREAKS
    # On one replica, a deeper finding explains a shallower: 1 is an effect, and 3 a root.
    depth: int = Field(2, ge=1, le=3)
    # What the replica depends on can bring it about.
    downstream: bool = False
    explained_by: Texts = []
    # Those failure modes are its callers', as of a queue's consumers.
    upstream: bool = False
    confirms: Literal["alone", "corroborated", "never"] = "alone"
    # Words in the name or the rule of an alert that is about it. By default, its metrics tell.
    about: Pattern = ""
    # The label that names the program that it is about, on a machine or behind a proxy.
    names: str = ""
    # A client can bring it on itself, by its password or its statements. So can we.
    of_one_client: bool = False
    # Its clients can bring it about: by what they ask, or by how much they ask and hold.
    by_clients: Literal["", "statements", "load"] = ""
    # Its patterns are tried only on a line that no other sign knows.
    last_resort: bool = False
    # The sentence needs the replica's last error beside it.
    quotes: bool = False
    # It takes room on its machine's disk, and is told with a full one there.
    fills_disk: bool = False

    @model_validator(mode="after")
    def _reads_something(self) -> Self:
        if not (self.holds or self.own_log or self.callers_log or self.reported_as):
            raise ValueError(f"{self.failure_mode}: give holds, own_log or callers_log")
        return self


class Recognition(Schema):
    metrics: Patterns = []
    programs: Pattern = ""
    ports: list[int] = []
    # What only its client libraries write.
    clients: Pattern = ""


class Knowledge(Schema):
    recognised_by: Recognition = Recognition()
    tier: Annotated[Tier, BeforeValidator(_tier)] = Tier.SERVICE
    # Its metrics come from a program beside it, which can fail alone.
    exporter: Annotated[list[Pattern], BeforeValidator(_listed)] = []
    # Its signs are tried on every replica, and its queries on these.
    everywhere: Literal["", "signs", "instrumented", "scraped"] = ""
    # Metrics whose names differ from one library to the next. A query has them as $name.
    families: dict[str, Patterns] = {}
    figures: dict[str, Figure] = {}
    # The texts that readers and examinations give to its sentences.
    words: Texts = []
    # Metrics that hold its settings. The first group is the setting's name.
    settings: Patterns = []
    # What is said of it when no sign holds, and what a read connection would add.
    when_well: str = ""
    to_see_more: str = ""
    signs: list[Sign] = []


@cache
def knowledge() -> dict[str, Knowledge]:
    """By integration."""
    found, documents = {}, {}
    for name, integration in integrations().items():
        if (path := integration.folder / "signs.yaml").exists():
            documents[name] = yamlfile.load(path.read_bytes(), str(path))
            found[name] = documents[name].validate(Knowledge)
    figures = {figure for known in found.values() for figure in known.figures}
    for name, known in found.items():
        for place, problem in _slips(known, figures):
            raise documents[name].error(place, problem)
    return found


def _slips(known: Knowledge, figures: set[str]) -> Iterator[tuple[yamlfile.Path, str]]:
    """Each name that nothing declares, with where it stands."""
    declared = {*known.words, *(label for it in known.figures.values() for label in it.by)}
    for problem in _sentence_slips(known.when_well, figures, {"it", *declared}):
        yield ["when_well"], problem
    for found in PLACEHOLDER.finditer(known.to_see_more):
        if found[0] not in ("{it}", "{service}"):
            yield ["to_see_more"], f"{found[0]}: only {{it}} and {{service}} can stand here"
    for place, sign in enumerate(known.signs):
        for key in ("holds", "unless", "since"):
            used = conditions.parse(text).figures if (text := getattr(sign, key)) else ()
            if unknown := ", ".join(it for it in used if it not in figures):
                yield ["signs", place, key], f"not declared under figures: {unknown}"
        groups = (re2.compile(it).groupindex for it in (*sign.own_log, *sign.callers_log))
        words = _LOOKS_WORDS.union(declared, *groups)
        for key in ("says", "advice"):
            for problem in _sentence_slips(getattr(sign, key), figures, words):
                yield ["signs", place, key], problem


def _sentence_slips(sentence: str, figures: set[str], words: set[str]) -> Iterator[str]:
    for found in PLACEHOLDER.finditer(sentence):
        try:
            used = conditions.parse(found[1]).figures
        except ValueError as error:
            yield str(error)
            continue
        if found[2] and found[2] not in get_args(Unit):
            yield f"{found[0]}: the unit must be one of {', '.join(get_args(Unit))}"
        elif found[1] not in words and not (used and figures.issuperset(used)):
            yield f"{found[0]} is not declared under figures or words, nor a label or a named group"


def unit_of(figure: str, technology: str) -> Unit:
    everyone = [knowledge()[technology], *knowledge().values()]
    return next((it.figures[figure].unit for it in everyone if figure in it.figures), "count")


def sign_for(failure_mode: str) -> tuple[str, Sign]:
    """The first one with this failure mode, and its integration."""
    return next(
        (name, sign)
        for name, known in knowledge().items()
        for sign in known.signs
        if sign.failure_mode == failure_mode
    )


@cache
def reported_sign(technology: str, name: str) -> Sign:
    return {sign.reported_as: sign for sign in knowledge()[technology].signs}[name]


@cache
def failure_modes() -> frozenset[str]:
    return frozenset(sign.failure_mode for known in knowledge().values() for sign in known.signs)
