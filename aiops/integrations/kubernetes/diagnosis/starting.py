"""Why a pod that has a node does not get as far as running its containers."""

import re

from aiops.core.types import JsonObject
from aiops.integrations.kubernetes.diagnosis.faults import Fault, fault
from aiops.integrations.kubernetes.diagnosis.nodes import RUNTIME_FAILS
from aiops.integrations.kubernetes.diagnosis.snapshot import Ref, Snapshot, created, listed
from aiops.integrations.kubernetes.workloads import dig, statuses_of

_PULL_REASONS = {"ErrImagePull", "ImagePullBackOff", "RegistryUnavailable", "ImageInspectError"}
_PULL_REASONS |= {"InvalidImageName", "ErrImageNeverPull", "SignatureValidationFailed"}
# As containerd, CRI-O and the registries word it. The first that fits counts.
_PULL_ERRORS = {
    "image_invalid": r"InvalidImageName|invalid reference format|couldn't parse image",
    "registry_unknown": r"no such host|server misbehaving|lookup \S+(?: on |: )|service not known",
    "registry_limits": r"toomanyrequests|429 Too Many|rate limit",
    "image_platform": r"no match for platform|no matching manifest for",
    # Docker Hub gives one answer for a private repository and for one that does not exist.
    "image_denied_or_missing": r"repository does not exist or may require",
    "image_denied": r"(?i)unauthorized|failed to authorize|403 Forbidden|denied|no basic auth",
    "image_missing": r"(?i)not ?found|manifest unknown|name unknown|not present with pull policy",
    "registry_unreachable": r"x509|tls:|HTTP response to HTTPS|connection refused|i/o timeout|"
    r"deadline exceeded|no route to host|unreachable|50[0-4] [A-Z]",
}
# What the kubelet and the runtime say of a container or a sandbox that they cannot make.
_START_ERRORS = {
    "source_missing": r'(?P<kind>(?i:secret|configmap))s? "(?P<name>[^"]+)" not found',
    "key_missing": r"couldn't find key (?P<key>\S+) in (?P<kind>Secret|ConfigMap) "
    r"(?:\S+/)?(?P<name>\S+)",
    "volume_key_missing": r"references non-existent (?P<kind>secret|config) key: (?P<key>\S+)",
    "out_of_memory": r"OOM-killed|memory limit too low|(?i:minimum memory limit)",
    "runs_as_root": r"runAsNonRoot|breaks non-root policy",
    "command_missing": r'exec: "(?P<command>[^"]+)": .*(?:not found|no such file|denied)',
    "volume_attached_elsewhere": r'Multi-Attach error for volume "(?P<volume>[^"]+)"',
    "no_pod_address": r"(?i)no (?:free )?IP addresses|range is full|"
    r"failed to (?:assign an|allocate) .*(?:IP|range)",
    "mount_denied": r"(?i)mount.*(?:permission denied|access denied|not permitted)",
}
_SETUP_EVENTS = {
    "FailedAttachVolume": "mount_fails",
    "FailedMount": "mount_fails",
    "FailedMapVolume": "mount_fails",
    "FailedCreatePodSandBox": "sandbox_fails",
    "FailedCreatePodContainer": "sandbox_fails",
    "NetworkNotReady": "sandbox_fails",
}
_CREATING_SECONDS = 300
# A volume takes a moment to follow its pod to another node.
_MOUNTING, _MOUNTING_SECONDS = ("mount_fails", "volume_attached_elsewhere"), 60


def not_started(
    pod: JsonObject, status: JsonObject, container: JsonObject, subject: Ref, snapshot: Snapshot
) -> Fault | None:
    """For a container that waits, and not because it has crashed."""
    waiting = status["state"]["waiting"]
    reason = waiting.get("reason", "")
    reasons = ("Failed", "InspectFailed", "ErrImageNeverPull", "FailedPostStartHook")
    events = snapshot.events_of(pod, *reasons, container=container["name"])
    said = [waiting.get("message", ""), *(event.message for event in events)]
    age = snapshot.now - created(pod)
    found: Fault | None
    if reason in _PULL_REASONS:
        found = _pull_fails(pod, container["image"], [*said, reason], subject, snapshot)
    elif reason not in ("ContainerCreating", "PodInitializing", ""):
        found = start_error(said, container, subject)
        found = found or fault("cannot_start", subject, reason=reason, message=max(said, key=len))
    elif setup := snapshot.events_of(pod, *_SETUP_EVENTS):
        found = _setup_fails(pod, container, subject, {it.message: it.reason for it in setup})
        if found.sign.reported_as in _MOUNTING and age < _MOUNTING_SECONDS:
            return None
    # All but the first container may be waiting for the one before.
    elif age > _CREATING_SECONDS and (reason != "PodInitializing" or status is statuses_of(pod)[0]):
        found = fault("stuck_creating", subject, node=pod["spec"]["nodeName"]).likely()
    else:
        return None
    found.since = created(pod)
    return found


def start_error(said: list[str], container: JsonObject, subject: Ref) -> Fault | None:
    for sign, pattern in _START_ERRORS.items():
        for message in said:
            if found := re.search(pattern, message):
                words = found.groupdict()
                if kind := words.get("kind"):
                    words["kind"] = "Secret" if kind.casefold() == "secret" else "ConfigMap"
                if sign == "out_of_memory":
                    words["limit"] = dig(container, "resources", "limits", "memory")
                return fault(sign, subject, message=message, **words)
    return None


def _setup_fails(
    pod: JsonObject, container: JsonObject, subject: Ref, said: dict[str, str]
) -> Fault:
    node = Ref("Node", "", pod["spec"]["nodeName"])
    # That the mounts timed out is said last, and says least.
    message = min(said, key=lambda text: "timed out waiting" in text)
    if RUNTIME_FAILS.search(message):
        return fault("runtime_down", node, message=message).breaking(subject)
    found = start_error(list(said), container, subject)
    return found or fault(_SETUP_EVENTS[said[message]], subject, message=message).because_of(node)


def _pull_fails(
    pod: JsonObject, image: str, said: list[str], subject: Ref, snapshot: Snapshot
) -> Fault:
    # The image's own name may have any of the words in it.
    texts = [text.replace(image, "") for text in said]
    first = image.partition("/")[0]
    registry = first if "/" in image and re.search("[.:]|^localhost$", first) else "docker.io"
    lacking = snapshot.events_of(pod, "FailedToRetrieveImagePullSecret")
    for sign, pattern in _PULL_ERRORS.items():
        if found := next(filter(None, (re.search(pattern, text) for text in texts)), None):
            if sign == "image_denied_or_missing" and lacking:
                sign = "image_denied"
            secrets = listed(it["name"] for it in pod["spec"].get("imagePullSecrets", []))
            words = {"lacking" if lacking else "secrets": secrets, "error": found[0]}
            found_fault = fault(sign, subject, image=image, registry=registry, **words)
            return found_fault.likely(unless=sign != "image_denied_or_missing")
    return fault("pull_fails", subject, image=image, message=max(said, key=len)).likely()
