"""What an incident looks like from outside, which is what retrieval compares."""

from collections.abc import Iterable, Sequence

from incidents.alerts.models import Alert
from incidents.models import Incident
from learning.retrieval.terms import terms_of

MAX_ALERTS = 5
MAX_LINE = 400

# Embeddings put "high CPU" next to "high memory". These words tell such neighbours apart.
_SUBJECTS = {
    "cpu": "cpu throttling throttled load 处理器 负载",
    "memory": "memory mem oom heap swap 内存",
    "disk": "disk filesystem volume space storage 磁盘 空间 存储",
    "inodes": "inode",
    "latency": "latency slow timeout 延迟 超时 耗时",
    "errors": "error 5xx exception 错误 错误率",
    "down": "down unreachable unavailable crash 宕机 不可用",
    "connections": "connection pool 连接 连接池",
    "replication": "replica replication 复制 主从",
    "queue": "queue backlog consumer 队列 积压",
    "locks": "lock deadlock blocked 死锁",
    "network": "network packet 网络 丢包",
    "certificate": "certificate cert tls ssl 证书",
    "dns": "dns 域名",
}


def symptom_text(incident: Incident, alerts: Sequence[Alert]) -> str:
    lines = [
        f"{alert.name} {alert.service} {alert.summary}".strip()[:MAX_LINE]
        for alert in alerts[:MAX_ALERTS]
    ]
    return "\n".join(dict.fromkeys(lines)) or f"{incident.title}\n{incident.description[:MAX_LINE]}"


def alert_names(incident: Incident, alerts: Sequence[Alert]) -> list[str]:
    return sorted({alert.name for alert in alerts}) or [incident.title]


def same_symptom(ours: Iterable[str], theirs: Iterable[str]) -> bool:
    """Some alert on each side has the same name, or a name about the very same subjects."""
    return not _symptoms(ours).isdisjoint(_symptoms(theirs))


def same_failure(ours: str, theirs: str) -> bool:
    """Most words of the shorter are in the longer. One that is not given contradicts none."""
    shorter, longer = sorted((set(terms_of(mode)) for mode in (ours, theirs)), key=len)
    return not shorter or 2 * len(shorter & longer) > len(shorter)


def _symptoms(names: Iterable[str]) -> set[str | frozenset[str]]:
    return {_subjects(name) or name.casefold() for name in names}


def _subjects(name: str) -> frozenset[str]:
    terms = terms_of(name).keys()
    return frozenset(subject for subject, words in _SUBJECTS.items() if terms & words.split())
