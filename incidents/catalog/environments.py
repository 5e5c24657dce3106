"""Reads an environment's name out of labels, and gives each environment one spelling."""

import re
from collections.abc import Iterator, Mapping
from functools import lru_cache

PRODUCTION = "production"
LONGEST_ENVIRONMENT = 50

_SPELLINGS = {
    spelling: name
    for name, others in {
        PRODUCTION: "prod prd pro live 生产",
        "staging": "stage stg stag",
        "preproduction": "preprod pre-prod pre-production pre 预发",
        "development": "dev devel develop 开发",
        "test": "testing tst 测试",
        "integration": "int",
        "sandbox": "sbx",
        "nonproduction": "nonprod non-prod non-production",
        "qa": "",
        "uat": "",
    }.items()
    for spelling in (name, *others.split())
}
# What senders and templates write for a value that is not set.
_UNSET = {"", "none", "null", "unknown", "n/a", "-", "*", "<no-value>", "true"}
# A name may carry a prefix from whatever copied the label: kube-state-metrics, a cloud's tags.
_LABEL = re.compile(
    r"(?:exported_)?(?:(?:label|tags?|resource|ec2_tag)_)?"
    r"(?:tags_datadoghq_com_|app_kubernetes_io_|app_|dd_|service_)?"
    r"(env|environment|stage|deployment_?environment(?:_name)?|deploy(?:ment)?_env)"
)
# A site's own, such as `k8s_env` or `envName`. Only its value shows that it names an environment.
_LIKELY_LABEL = re.compile(r"(?:\w+_)?(?:env|environment|stage)(?:_?(?:name|type))?|tier|profile")
_BARE_TAGS = {PRODUCTION, "prod", "staging", "stg", "preprod", "development", "dev", "qa", "uat"}
_NO_PRODUCTION = re.compile(
    r"(?i)(?:^|[-_.])(?:(?:staging|stg|pre-?prod|uat)\d*(?:[-_.]|$)|(?:dev|qa|stage|sandbox)\d*$)"
)
_PLAIN = _BARE_TAGS | {"preproduction", "nonproduction", "test", "sandbox"}


@lru_cache(maxsize=1024)
def canonical(name: str) -> str:
    """`Prod` and `PRD` are `production`; `prod_eu` is `production-eu`, which is another one."""
    name = re.sub(r"[\s_]+", "-", name.strip().casefold()).removesuffix("环境")
    if name not in _SPELLINGS:
        first, dash, rest = name.partition("-")
        name = _SPELLINGS.get(first, first) + dash + rest if first != "pre" else name
    return _SPELLINGS.get(name, name)[:LONGEST_ENVIRONMENT]


def spellings(environment: str) -> set[str]:
    return {environment, *(word for word, name in _SPELLINGS.items() if name == environment)}


def is_usual(environment: str) -> bool:
    """Whether it is called by a word that means an environment anywhere, as `staging-2`."""
    return not _SPELLINGS.keys().isdisjoint(environment.split("-"))


def sounds_like_no_production(place: str) -> bool:
    """Of a cluster or a namespace: `shop-dev` and `staging-eu` do, and `dev-portal` does not."""
    return bool(_NO_PRODUCTION.search(place))


def crosses(one: str, other: str) -> bool:
    """An environment that only one side names is no difference."""
    return bool(one and other) and canonical(one) != canonical(other)


def environment_of(labels: Mapping[str, str]) -> str:
    """Empty if no label names one."""
    if not any(map(_role_of, labels)):
        return ""
    return min(_named(labels), default=(0, False, "", ""))[2]


def environment_label(labels: Mapping[str, str]) -> str:
    """The name of the label that `environment_of` reads."""
    return min(_named(labels), default=(0, False, "", ""))[3]


def _named(labels: Mapping[str, str]) -> Iterator[tuple[int, bool, str, str]]:
    """A series' own label sorts first. Where labels disagree, production is believed last."""
    for label, value in labels.items():
        if not (role := _role_of(label)):
            continue
        if role == "tag":
            environment = canonical(label) if value in ("", "true") else ""
        else:
            environment = canonical(value)
        word = re.split(r"[-\d]", environment)[0]
        # Pipelines and query engines have stages too.
        if role == "stage" and not (is_usual(environment) or word in _SPELLINGS):
            continue
        # A tier may be "pro" or "live", and a profile "int".
        if role == "likely" and (word not in _PLAIN or value.casefold() in ("pro", "live")):
            continue
        if environment not in _UNSET:
            rank = 2 if role == "likely" else int(not label.startswith("exported_"))
            yield rank, environment == PRODUCTION, environment, label


@lru_cache(maxsize=4096)
def _role_of(label: str) -> str:
    name = re.sub(r"[^a-z0-9]+", "_", label.lower())
    if name in _BARE_TAGS:
        return "tag"
    if found := _LABEL.fullmatch("env" if label == "环境" else name):
        return found[1]
    words = re.sub(r"[\W_]+|(?<=[a-z])(?=[A-Z])", "_", label).lower()
    return "likely" if _LIKELY_LABEL.fullmatch(words) else ""
