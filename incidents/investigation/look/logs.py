"""The signs that read text: logs, and the errors with which a connection was refused."""

import re
import statistics
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

from aiops.connectors.prometheus_setup import LOOPBACK
from incidents.catalog.resource import Resource
from incidents.evidence.log_templates import templates_of
from incidents.evidence.log_times import Log
from incidents.evidence.probes.base import Signal
from incidents.investigation.look import wording
from incidents.investigation.look.callers import NO_CHANCE
from incidents.investigation.look.conditions import Clock
from incidents.investigation.look.findings import Hit, holds_now
from incidents.investigation.look.joining import Address, is_at, listening_at, narrowed
from incidents.investigation.look.lines import EXCEPTION, address_named, is_error, plain, quoted
from incidents.investigation.look.log_signs import LogSign, captured, client_in, sign_in
from incidents.investigation.look.question import Logged, Question
from incidents.investigation.look.relations import NEW_ERROR
from incidents.investigation.look.replicas import Part, Refusal, Replica
from incidents.investigation.look.signs import Tier, knowledge, sign_for

DOWN, NOT_LISTENING = "service down", "not listening"
_START_SECONDS = 3
_DIED = "start_fails == 1 or exit_code > 0"
# What a program dies of, it writes no longer than this before its end.
_LAST_WORDS_SECONDS = 10
_BURST_SECONDS = 1
_MERE_WARNING = re.compile(r"(?i)\b(?:warn(?:ing)?|note|notice|info)\b")
_MOST_TRIED, _MOST_KINDS = 2000, 200
# Lines of one kind that are looked into, and dated.
_MOST_LINES = 200


class LogReader:
    def __init__(self, replicas: Sequence[Replica], question: Question, clock: Clock) -> None:
        self.replicas, self.question, self.clock = replicas, question, clock
        # (caller, callee), as the callers' errors show them.
        self.calls: set[tuple[str, str]] = set()
        # (replica, why) for our own connections that failed through no fault of the server.
        self.unread: list[tuple[Replica, str]] = []
        self._strangers: dict[str, Replica] = {}

    def hits(self) -> list[Hit]:
        found: list[Hit] = []
        for replica in self.replicas:
            news = []
            for log in replica.logs:
                for lines in self._recent_kinds(log, replica):
                    rule = sign_in(plain(log.lines[lines[-1]]), replica)
                    if rule and (matched := list(self._matched(rule, replica, log, lines))):
                        found += matched
                    elif new := self._new_error(replica, log, lines):
                        news.append(new)
            if news:
                ended = holds_now("running == 0", Part(replica, self.clock))
                found += _last_words(news) if ended else [max(news, key=_telling)]
        # A server logs our own wrong password too, and its exporter's.
        blamed = {
            (hit.replica.name, hit.sign.failure_mode)
            for hit in found
            if hit.writer is not hit.replica
        }
        found = [hit for hit in found if not _is_about_our_login(hit, blamed)]
        for replica in self.replicas:
            found += filter(None, (self._refused(replica, it, blamed) for it in replica.refusals))
        return found

    def _recent_kinds(self, log: Log, writer: Replica) -> list[list[int]]:
        """The lines of each kind of trouble that was written near the onset or since, by index."""
        start = log.index_at(self.clock.onset - self.clock.lead)
        kinds = dict(enumerate(templates_of(log.lines[start:]), start))
        latest = {kind: index for index, kind in kinds.items()}
        wanted: dict[str, list[int]] = {}
        for index in sorted(latest.values(), reverse=True)[:_MOST_TRIED]:
            line = plain(log.lines[index])
            if (
                len(wanted) < _MOST_KINDS
                and not line[:1].isspace()
                and (is_error(line) or sign_in(line, writer))
            ):
                wanted[kinds[index]] = []
        for index, kind in enumerate(templates_of(log.lines) if wanted else ()):
            if kind in wanted:
                wanted[kind].append(index)
        return list(wanted.values())

    def _logged(self, writer: Replica, log: Log, lines: list[int], once: bool) -> Logged | None:
        """None if they had stopped before the onset. Of older ones, the last burst counts."""
        clock = self.clock
        sample = lines[:: max(len(lines) // _MOST_LINES, 1)]
        times = {i: at for i in (*sample, lines[-1]) if (at := log.time_of(i)) is not None}
        if not times:
            return None
        last = times[max(times)]
        if last < clock.onset - (clock.lead if once else 1):
            return None
        stamps = sorted(times.values())
        gaps = [b - a for a, b in pairwise(stamps)]
        pause = max(8 * statistics.median(gaps) if len(gaps) > 4 else 0, clock.lead / 3)
        first = max([stamps[0], *(b for a, b in pairwise(stamps) if b - a > pause)])
        before = [at for at in stamps if first <= at < clock.onset - clock.lead]
        after = [at for at in stamps if at >= clock.onset]
        if before and len(after) > 4:
            usual = len(before) / max(clock.onset - clock.lead - first, 1)
            if len(after) / max(last - clock.onset, 1) > 5 * usual:
                first = after[0]
        start = min(index for index, at in times.items() if at >= first)
        count = sum(index >= start for index in lines)
        return Logged(writer.name, count, first, last, quoted(plain(log.lines[lines[-1]])))

    def _matched(self, rule: LogSign, writer: Replica, log: Log, lines: list[int]) -> Iterator[Hit]:
        own = rule.own or (bool(writer.technology) and rule.technology == writer.technology)
        by_address: dict[Address | None, list[int]] = defaultdict(list)
        for index in lines[-_MOST_LINES:]:
            by_address[None if own else address_named(plain(log.lines[index]))].append(index)
        # What a program dies of, it writes before any alert.
        once = rule.sign.once or (not own and holds_now(_DIED, Part(writer, self.clock)))
        for address, some in by_address.items():
            logged = self._logged(writer, log, lines if len(by_address) == 1 else some, once)
            if logged is None or (own and self._is_left_behind(writer, logged)):
                continue
            line = plain(log.lines[some[-1]])
            words = captured(rule, line) | {"caller": writer.name, "address": _shown(address)}
            for server in [writer] if own else self._servers(rule, writer, line, address):
                part = Part(server, self.clock)
                hit = Hit(
                    rule.technology,
                    rule.sign,
                    part,
                    frozenset({Signal.LOG}),
                    logged.first,
                    words,
                    logged,
                    writer=writer,
                )
                if server is not writer and not self._is_refuted(hit):
                    self.calls.add((writer.name, server.name))
                    yield hit
                elif own and not self._is_refuted(hit):
                    yield hit
                elif rule.sign.failure_mode == DOWN and self._has_closed(server, address, writer):
                    technology, sign = sign_for(NOT_LISTENING)
                    self.calls.add((writer.name, server.name))
                    yield replace(hit, technology=technology, sign=sign)
                elif not own and rule.sign.otherwise and not self._was_starting(server, logged):
                    technology, sign = sign_for(rule.sign.otherwise)
                    well = wording.called([server]) if server is not writer else ""
                    part, words = Part(writer, self.clock), words | {"server": well}
                    yield replace(hit, technology=technology, sign=sign, part=part, words=words)

    def _has_closed(self, server: Replica, address: Address | None, caller: Replica) -> bool:
        """It runs without its usual port, at which a caller that has not changed is refused."""
        if not (address and server.technology and server.listens) or address[1] in server.listens:
            return False
        host = self.question.host_aliases.get(address[0], address[0])
        if not is_at(server, caller.host if host in LOOPBACK else address[0], self.question):
            return False
        usual = address[1] in knowledge()[server.technology].recognised_by.ports
        began = [Part(it, self.clock).values("started_at")[-1] for it in (caller, server)]
        return usual and all(at < self.clock.onset - self.clock.lead for at in began)

    def _was_starting(self, server: Replica, logged: Logged) -> bool:
        """It answers now, and did not while it was being restarted."""
        started = Part(server, self.clock).values("started_at")[-1]
        return bool(logged.last <= started + _START_SECONDS)

    def _is_refuted(self, hit: Hit) -> bool:
        return bool(hit.sign.unless) and holds_now(hit.sign.unless or "", hit.part)

    def _is_left_behind(self, replica: Replica, logged: Logged) -> bool:
        """The program has since started well, or had got over it before the onset."""
        part = Part(replica, self.clock)
        if not holds_now("jumps(started_at) < 3 and not start_fails == 1", part):
            return False
        if logged.last < part.values("started_at")[-1] - 1:
            return True
        ran_on = logged.last < part.values("ended_at")[-1] - _LAST_WORDS_SECONDS
        dried_up = logged.count >= NO_CHANCE and holds_now("running == 1", part)
        return logged.last < self.clock.onset - 1 and bool(ran_on or dried_up)

    def _servers(
        self, rule: LogSign, caller: Replica, line: str, address: Address | None
    ) -> list[Replica]:
        """Whom a caller's error is about. The caller itself, if nothing tells."""
        technology = "" if knowledge()[rule.technology].everywhere else rule.technology
        technology = technology or client_in(line, address)
        others = [it for it in self.replicas if it.name != caller.name]
        alike = [it for it in others if it.technology == technology != ""]
        if address and (found := listening_at(address, alike or others, self.question)):
            return found
        callees = {b for a, b in self.question.calls if caller.is_called(a)}
        called = [it for it in others if it.tier != Tier.PROBER and any(map(it.is_called, callees))]
        if address and not technology:
            # A port that nothing is known to listen on, at a host that it does call.
            host = self.question.host_aliases.get(address[0], address[0])
            only_one = caller.tier == Tier.PROXY and len(callees) == 1 and host in LOOPBACK
            if found := [it for it in called if only_one or it.host == host not in LOOPBACK]:
                return found
        if alike:
            found = narrowed(alike, lambda it: it in called)
            return narrowed(
                found, lambda it: not holds_now("is_replica == 1", Part(it, self.clock))
            )
        if not (name := _shown(address) or technology):
            return [caller]
        stranger = Replica(Resource(service=name), technologies={technology} - {""}, exported=True)
        stranger.family = [stranger]
        return [self._strangers.setdefault(name, stranger)]

    def _new_error(self, replica: Replica, log: Log, lines: list[int]) -> Hit | None:
        line = plain(log.lines[lines[-1]])
        if not is_error(line):
            return None
        part = Part(replica, self.clock)
        ended = holds_now("running == 0 or jumps(started_at) > 0", part)
        logged = self._logged(replica, log, lines, once=ended)
        if logged is None or self.clock.is_old(logged.first):
            return None
        if self._is_left_behind(replica, logged):
            return None
        technology, sign = sign_for(NEW_ERROR)
        words = {"level": "warning"} if _MERE_WARNING.search(line) else {}
        return Hit(technology, sign, part, frozenset({Signal.LOG}), logged.first, words, logged)

    def _refused(
        self, replica: Replica, refusal: Refusal, blamed: set[tuple[str, str]]
    ) -> Hit | None:
        # What is said of one caller and its credentials does not follow from a page that we got.
        if (rule := sign_in(refusal.text, None)) and "{caller}" not in rule.sign.says:
            words = captured(rule, refusal.text) | {"error": quoted(refusal.text)}
            part = Part(replica, self.clock)
            hit = Hit(rule.technology, rule.sign, part, frozenset({refusal.signal}), None, words)
            alone = (replica.name, rule.sign.failure_mode) not in blamed
            # An exporter's password is its own trouble too, if the server lets us in.
            suspect = bool(refusal.target) or holds_now("answers == 1", part)
            ours = rule.sign.of_one_client and alone and suspect
            if not (ours or self._is_refuted(hit)):
                return hit
        if refusal.target:
            self.unread.append((replica, refusal.text))
        return None


def _is_about_our_login(hit: Hit, blamed: set[tuple[str, str]]) -> bool:
    """The server's own line on refusing us or its exporter, while no caller is refused."""
    if not hit.sign.of_one_client or (hit.replica.name, hit.sign.failure_mode) in blamed:
        return False
    return any(
        (rule := sign_in(refusal.text, None))
        and rule.sign is hit.sign
        # We try once a look, so many such lines are a client's that shares our user.
        and not (refusal.target and hit.logged and hit.logged.count >= NO_CHANCE)
        and captured(rule, refusal.text).get("role") == hit.words.get("role")
        for refusal in hit.replica.refusals
    )


def _telling(hit: Hit) -> tuple[bool, bool, float]:
    """An exception says more than the line that announces it, or than an access log."""
    assert hit.logged
    line = hit.logged.line
    return bool(EXCEPTION.search(line)), " HTTP/" not in line, round(hit.logged.last)


def _last_words(news: Sequence[Hit]) -> list[Hit]:
    """`news` has the latest first. Of the errors with which it ended, the first is the reason.

    None if there were only warnings, such as each of its starts writes.
    """
    logged = [(hit, hit.logged) for hit in news if hit.logged]
    end = max(it.last for _, it in logged)
    burst = [(hit, it.line) for hit, it in logged if it.last >= end - _BURST_SECONDS]
    raised = [hit for hit, line in burst if EXCEPTION.search(line)]
    grave = [hit for hit, _ in burst if hit.words.get("level") != "warning"]
    return raised[:1] or grave[-1:]


def _shown(address: Address | None) -> str:
    return f"{address[0]}:{address[1]}".removesuffix(":0") if address else ""
