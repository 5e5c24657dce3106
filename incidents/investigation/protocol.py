"""What the agent tells a model, and the replies that it takes."""

from functools import cache
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from aiops.core.types import JsonObject, Schema
from incidents.evidence.checks import Operator
from incidents.evidence.probes import PROBES
from incidents.investigation.prompts import signature

MOST_PROBES_A_ROUND = 8

Text = Annotated[str, Field(max_length=1000)]
Number = Annotated[int, Field(ge=1, le=99)]
Share = Annotated[float, Field(ge=0, le=1)]

_INVESTIGATE = """\
You find the root cause of a production incident, in as few rounds as you can. In each round you \
get everything known so far, and reply once.

- First give 3 to 5 hypotheses in different fault domains, and probes for the likeliest. A \
component is the exact name of one service or machine. Do not repeat what has been ruled out.
- A probe with `expect` is a check: say what it must show if the hypothesis is true and would not \
show if the component were healthy. Leave `expect` out just to look. A claim is a check on \
evidence that you already have.
- Code evaluates checks and computes confidence. To be confirmed, a hypothesis needs checks that \
hold on two different kinds of evidence, each `about` its own component, and none that fails. A \
query is about a component only if it selects that one alone, as with {service="cart"}.
- Latency, errors and log lines are symptoms, which a victim shows too. They confirm only the \
service where they end: one that an alerting service depends on, and whose own callees are well. \
Otherwise one check must show a fault in the component's own state, resources or changes.
- Give a verdict when you have one: refuted, insufficient_evidence or confirmed. You may confirm \
in the same reply as the last checks; it counts only if they hold. Cite knowledge, if you used any.
- Ask the responder a question only if no probe can tell you, in a reply that asks for no \
probes. You have one question.
- When nothing more can be learnt, give every open hypothesis its verdict and ask for no probes."""

_ANSWER = """\
You answer a responder's question about a production incident. Run probes first if what you are \
given does not settle it. Then answer in a few plain sentences, in the language of the question, \
and list the ids of the evidence that you rely on. Say so if you do not know. You cannot change \
anything."""

_PROBES = """\
Probes are read-only. `target` names a registered target, and defaults to the one that fits the \
component. Narrow what a probe reads through its arguments. After "Gives" come the fields that a \
check can compare."""


class _Part(Schema):
    @model_validator(mode="before")
    @classmethod
    def _null_is_left_out(cls, given: Any) -> Any:
        if isinstance(given, dict):
            return {key: value for key, value in given.items() if value is not None}
        return given


class Expectation(_Part):
    means: Text = Field(description="What it shows if it holds, in a few words.")
    field: str
    op: Operator
    value: bool | int | float | str


class Look(_Part):
    probe: str
    args: JsonObject = {}
    select: Text = Field("", description="Show only these columns, JSON path, or matching lines.")


class Test(Look):
    hypothesis: Number
    expect: Expectation | None = None


class Claim(Expectation):
    hypothesis: Number
    evidence: int


class Idea(_Part):
    number: Number
    description: Text
    component: str = Field(min_length=1, max_length=253)
    fault_domain: Literal[
        "application",
        "change",
        "dependency",
        "database",
        "resources",
        "network",
        "platform",
        "load",
    ]
    failure_mode: str = Field(max_length=100, description="Two or three words, as in disk_full.")
    evidence_needed: Text
    prior: Share


class Verdict(_Part):
    hypothesis: Number
    status: Literal["investigating", "confirmed", "refuted", "insufficient_evidence"]
    reason: Text
    confidence: Share = Field(description="That the hypothesis is true.")
    knowledge: list[Text] = Field([], max_length=5, description="Citations.")


class Turn(_Part):
    hypotheses: list[Idea] = Field([], max_length=3, description="New ones only.")
    probes: list[Test] = Field([], max_length=MOST_PROBES_A_ROUND)
    claims: list[Claim] = Field([], max_length=10)
    verdicts: list[Verdict] = Field([], max_length=10)
    question: Text = ""


class Opening(Turn):
    hypotheses: list[Idea] = Field(min_length=3, max_length=5)

    @model_validator(mode="after")
    def _varied(self) -> Self:
        if len({idea.fault_domain for idea in self.hypotheses}) < 3:
            raise ValueError("the hypotheses must cover at least three fault domains")
        if len({idea.number for idea in self.hypotheses}) < len(self.hypotheses):
            raise ValueError("each hypothesis needs a number of its own")
        return self


class Answer(_Part):
    probes: list[Look] = Field([], max_length=MOST_PROBES_A_ROUND)
    answer: str = Field("", max_length=4000, description="Empty while you need probes.")
    evidence: list[int] = Field([], max_length=20)


def investigating() -> str:
    return f"{_INVESTIGATE}\n\n{_catalogue()}"


def answering() -> str:
    return f"{_ANSWER}\n\n{_catalogue()}"


@cache
def _catalogue() -> str:
    lines = [_PROBES]
    for kind in sorted({probe.signal for probe in PROBES.values()}):
        lines.append(f"Evidence of the kind {kind}:")
        lines += [
            f"- {signature(name, probe, explained={'target'})} Gives {', '.join(probe.gives)}."
            for name, probe in PROBES.items()
            if probe.signal == kind
        ]
    return "\n".join(lines)
