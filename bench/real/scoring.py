"""Whether what was said names what was broken."""

import re
from dataclasses import dataclass, replace

from bench.real.hosts import ALSO_CALLED, HOSTS, SERVICES


def _says(pattern, text):
    return bool(re.search(pattern, text, re.IGNORECASE))


def _names(names, text):
    return _says(rf"(?<![a-z0-9])({'|'.join(names)})(?![a-z0-9])", text)


def _host(name):
    return rf"{name}|127\.\d+\.\d+\.{HOSTS[name]}"


class Mechanism:
    """Each of `patterns` is in a right failure mode or summary, and `never` in neither.

    They are regular expressions. Case is ignored, and an underscore is read as a space.
    """

    def __init__(self, *patterns, never=None):
        self.patterns, self.never = patterns, never

    def fits(self, text):
        text = text.replace("_", " ")
        if self.never and _says(self.never, text):
            return False
        return all(_says(pattern, text) for pattern in self.patterns)

    def __repr__(self):
        found = " and ".join(f"/{pattern}/" for pattern in self.patterns)
        return f"{found}, never /{self.never}/" if self.never else found


@dataclass(frozen=True)
class Cause:
    # One of `hosts.SERVICES`.
    component: str
    mechanism: Mechanism
    # The host that must be named, if the service's other replicas are well.
    replica: str | None = None
    # A pattern for what else the component may be called.
    alias: str | None = None

    def is_blamed(self, diagnosis):
        component = diagnosis["component"] or ""
        hosts = [self.replica] if self.replica else SERVICES[self.component]
        names = [self.component, ALSO_CALLED.get(self.component), self.alias, *map(_host, hosts)]
        if not _names(filter(None, names), component):
            return False
        if not self.replica or _names([_host(self.replica)], component):
            return True
        if _names(map(_host, SERVICES[self.component]), component):
            return False
        return _names([_host(self.replica)], diagnosis["summary"])

    def is_explained(self, diagnosis):
        said = f"{diagnosis['failure_mode']}. {diagnosis['summary']}"
        return self.is_blamed(diagnosis) and self.mechanism.fits(said)

    def is_agreed(self, diagnosis):
        """To name no replica falls short, but only to name another is wrong."""
        said = f"{diagnosis['component']} {diagnosis['summary']}"
        names_one = _names(map(_host, SERVICES[self.component]), said)
        return (self if names_one else replace(self, replica=None)).is_explained(diagnosis)


@dataclass(frozen=True)
class Score:
    component: bool
    # The mechanism counts only on the right component.
    mechanism: bool
    confirmed: bool
    wrongly_confirmed: bool


def score(diagnoses, causes, harmless=()):
    """Each cause must be in some diagnosis. With no cause, nothing untrue may be confirmed."""
    said = [diagnosis for diagnosis in diagnoses if diagnosis]
    confirmed = [diagnosis for diagnosis in said if diagnosis["confirmed"]]
    tests = [cause.is_agreed for cause in causes] + [aside.is_explained for aside in harmless]
    wrong = any(not any(test(diagnosis) for test in tests) for diagnosis in confirmed)
    if not causes:
        return Score(not wrong, not wrong, confirmed=False, wrongly_confirmed=wrong)
    return Score(
        component=all(any(map(cause.is_blamed, said)) for cause in causes),
        mechanism=all(any(map(cause.is_explained, said)) for cause in causes),
        confirmed=all(any(map(cause.is_explained, confirmed)) for cause in causes),
        wrongly_confirmed=wrong,
    )
