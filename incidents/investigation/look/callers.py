"""Where a server is blamed for what its caller does: by its settings, its haste or its leaks."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from incidents.investigation.look import conditions, wording
from incidents.investigation.look.findings import Hit, holds_now, replica_named
from incidents.investigation.look.question import Question
from incidents.investigation.look.relations import HANGS, MISCONFIGURED
from incidents.investigation.look.replicas import Part, Replica
from incidents.investigation.look.signs import Harm, Tier, sign_for

# With this many errors on one replica, a sibling that has none is not merely lucky.
NO_CHANCE = 8
_TIMEOUTS = (HANGS, "dependency times out")
_NO_SLOWER = "latency < 1.5 * typical(latency) + 0.05"
_AS_FAST_AS_EVER = f"scraped == 1 and requests > 0.7 * typical(requests) and {_NO_SLOWER}"
# A call that hangs makes its request slow. These failed requests took no longer than others.
_FAILS_AT_ONCE = "latency - typical(latency) < 0.1 * error_share"
# Requests that wait hold sockets too, and that is no leak.
_HOARDS = (
    f"open_files > usual(open_files) + 7 and open_files > 1.3 * usual(open_files) and {_NO_SLOWER}"
)
_OUT_OF_CONNECTIONS = ("connections exhausted", "connections nearly exhausted")


def reassigned(hits: Sequence[Hit], replicas: Sequence[Replica], question: Question) -> list[Hit]:
    found: list[Hit] = []
    for hit in hits:
        if hit.sign.failure_mode in _OUT_OF_CONNECTIONS and hit.replica.tier == Tier.BACKEND:
            found.append(_with_holder(hit, replicas, question))
        elif hit.sign.failure_mode == "server down":
            found += [hit, *_misaddressed(hit, replicas)]
        elif hit.writer and hit.logged:
            found += _of_a_log(hit, hit.writer, hits, _callees(hit.writer, replicas, question))
        else:
            found.append(hit)
    return list(_with_users(found))


def _with_users(hits: Sequence[Hit]) -> Iterator[Hit]:
    """What is usually one client's fault is in doubt once several users meet it."""
    roles: dict[tuple[str, str], set[str]] = defaultdict(set)
    for hit in hits:
        if hit.sign.of_one_client and (role := hit.words.get("role")):
            roles[hit.replica.name, hit.sign.failure_mode].add(role)
    for hit in hits:
        if len(users := roles[hit.replica.name, hit.sign.failure_mode]) > 1:
            doubted = hit.sign.model_copy(update={"confirms": "never"})
            yield replace(hit, sign=doubted, words={**hit.words, "users": ", ".join(sorted(users))})
        else:
            yield hit


def note_clients(hits: Sequence[Hit], replicas: Sequence[Replica]) -> None:
    """A server's likely clients: its databases' namesakes, or whoever fails as often as it."""
    if not hits:
        return
    clock, failures = hits[0].part.clock, defaultdict[str, float](float)
    for service in (it for it in replicas if it.tier == Tier.SERVICE):
        failures[service.name] += _now("error_share * requests", Part(service, clock))
    for server in {hit.replica for hit in hits if hit.replica.tier == Tier.BACKEND}:
        names = [
            server.name,
            *(text for it in server.figures.get("databases", {}) for _, text in it),
        ]
        words = {word for name in names for word in (name, *re.split(r"[-_]", name))}
        refused = _now("refusals", Part(server, clock))
        alike = {name for name, rate in failures.items() if rate and 0.8 < refused / rate < 1.25}
        server.clients = words & set(failures) or (alike if len(alike) == 1 else set())


def _now(text: str, part: Part) -> float:
    return float(np.nan_to_num(conditions.parse(text).over(part, part.clock)[-1]))


def _callees(caller: Replica, replicas: Sequence[Replica], question: Question) -> list[Replica]:
    names = {b for a, b in question.calls if caller.is_called(a)}
    return [it for it in replicas if it.tier != Tier.PROBER and any(map(it.is_called, names))]


def _of_a_log(
    hit: Hit, caller: Replica, hits: Sequence[Hit], callees: Sequence[Replica]
) -> Iterator[Hit]:
    servers = callees if hit.replica is caller else [hit.replica]
    # Then a caller that is spared may only still hold connections that it opened earlier.
    shows_it = any(
        it.replica in servers and not it.logged and it.sign.harm in (Harm.BREAKS, Harm.SLOWS)
        for it in hits
    )
    if hit.sign.failure_mode in _TIMEOUTS and not shows_it and _is_hasty(hit, caller, servers):
        yield _as("timeout too short", hit, caller, servers)
    elif hit.replica is caller or not _is_odd_one_out(hit, caller, hits):
        yield hit
    elif hit.sign.of_one_client or MISCONFIGURED in hit.sign.explained_by:
        yield from (hit, _as(MISCONFIGURED, hit, caller, servers))
    else:
        yield hit if shows_it else _as(MISCONFIGURED, hit, caller, servers)


def _is_hasty(hit: Hit, caller: Replica, servers: Sequence[Replica]) -> bool:
    clock = hit.part.clock
    well = [holds_now(_AS_FAST_AS_EVER, Part(it, clock)) for it in servers]
    if holds_now("error_share > 0.03 and known(typical(latency))", own := Part(caller, clock)):
        return holds_now(_FAILS_AT_ONCE, own)
    return bool(well) and all(well) and not holds_now("latency > typical(latency) + 0.1", own)


def _is_odd_one_out(hit: Hit, caller: Replica, hits: Sequence[Hit]) -> bool:
    """A server that keeps failing one replica, and none of its siblings, is not at fault."""
    assert hit.logged
    complaining = {it.writer for it in hits if it.writer and it.replica.name == hit.replica.name}
    spared = [
        it
        for it in caller.family
        if it.logs and it not in complaining
        # One that is down, idle or failing too proves nothing.
        if not holds_now(
            "running == 0 or frozen > 0 or requests < 0.2 or error_share > 0.03",
            Part(it, hit.part.clock),
        )
    ]
    return hit.logged.count >= NO_CHANCE and bool(spared)


def _as(failure_mode: str, hit: Hit, caller: Replica, servers: Sequence[Replica]) -> Hit:
    technology, sign = sign_for(failure_mode)
    words = {"server": wording.called(servers)} if len({it.name for it in servers}) == 1 else {}
    part = Part(caller, hit.part.clock)
    return replace(hit, technology=technology, sign=sign, part=part, words=words)


def _misaddressed(hit: Hit, replicas: Sequence[Replica]) -> Iterator[Hit]:
    """A load balancer gets no answer from a server that has answered Prometheus all along."""
    server = replica_named(dict(hit.part.labels).get("server", ""), hit.replica, replicas)
    if server is None or holds_now("check_code > 0 or check_without_tls == 1", hit.part):
        return
    steady = "scraped == 1 and recent(1 - scraped) == 0 and scrape_time < 0.5"
    if holds_now(f"{steady} and jumps(started_at) == 0", Part(server, hit.part.clock)):
        technology, sign = sign_for("cannot reach a dependency")
        yield replace(
            hit,
            technology=technology,
            sign=sign.model_copy(update={"confirms": "never"}),
            words={"server": wording.called([server])},
        )


def _with_holder(hit: Hit, replicas: Sequence[Replica], question: Question) -> Hit:
    """Names the client whose own sockets grew as the server's connections ran out."""
    server, clock = hit.replica, hit.part.clock
    declared = {a for a, b in question.calls if server.is_called(b)}
    clients = [
        Part(it, clock)
        for it in replicas
        if it.tier == Tier.SERVICE and (not declared or any(map(it.is_called, declared)))
    ]
    holders = [it.replica for it in clients if holds_now(_HOARDS, it)]
    steady = "open_files <= usual(open_files) + 3"
    cleared = {it.replica.name for it in clients} - {
        it.replica.name for it in clients if not holds_now(steady, it)
    }
    grown = sum(_now("open_files - usual(open_files)", Part(it, clock)) for it in holders)
    # A database's open files are its tables too.
    counts = (_now(f"last({it})", hit.part) for it in ("connections", "clients", "open_files"))
    held = next(filter(None, counts), 0)
    if len({it.name for it in holders}) != 1 or not 0 < held / 2 <= grown:
        return replace(hit, cleared=frozenset(cleared))
    words = {**hit.words, "hoarder": wording.called(holders)}
    return replace(hit, words=words, holder=holders[0].name)
