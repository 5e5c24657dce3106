"""What in a pod's own spec keeps it from finding Services by name."""

from ipaddress import ip_address, ip_network

from aiops.integrations.kubernetes.diagnosis.addresses import service_at
from aiops.integrations.kubernetes.diagnosis.faults import Fault, fault
from aiops.integrations.kubernetes.diagnosis.snapshot import (
    SYSTEM,
    Snapshot,
    Workload,
    is_live,
    listed,
)
from aiops.integrations.kubernetes.workloads import dig, is_ready, statuses_of

# Of the widest range that Services' addresses usually come from.
_PREFIX = 12


def own_resolver(workload: Workload, snapshot: Snapshot) -> Fault | None:
    """Its hosts file hides a Service, or its pods do not ask the cluster's DNS."""
    spec = workload.template["spec"]
    for alias in spec.get("hostAliases", []):
        for host in alias.get("hostnames", []):
            service = service_at(host, workload.ref.namespace, snapshot)
            if service and service["spec"].get("clusterIP") != alias["ip"]:
                return fault("host_alias", workload.ref, host=host, address=alias["ip"])
    policy = spec.get("dnsPolicy", "ClusterFirst")
    if policy == "ClusterFirst" and spec.get("hostNetwork"):
        policy = "ClusterFirst with hostNetwork"
    elif policy.startswith("ClusterFirst"):
        return None
    servers = dig(spec, "dnsConfig", "nameservers", default=[])
    completes = any("svc." in it for it in dig(spec, "dnsConfig", "searches", default=[]))
    if policy == "None" and completes and _is_the_clusters(servers[0], workload, snapshot):
        return None
    return fault("dns_policy", workload.ref, policy=policy, nameservers=listed(servers))


def _is_the_clusters(server: str, workload: Workload, snapshot: Snapshot) -> bool:
    """A cache on the node or in the pod, or an address from the Services' range."""
    address, around = ip_address(server), ip_network(f"{server}/{_PREFIX}", strict=False)
    services = snapshot.within("Service", workload.ref.namespace)
    own = (it["spec"].get("clusterIP") or "None" for it in services)
    return (
        address.is_link_local
        or address.is_loopback
        or any(ip_address(it) in around for it in own if it != "None")
    )


def fails_unlike_its_neighbours(workload: Workload, snapshot: Snapshot) -> bool:
    """A pod of it runs and is not ready, and it is alone in its namespace with such a resolver.

    That is all there is to go by where its addresses are in a Secret or a ConfigMap.
    """
    unready = (it for it in workload.pods if is_live(it) and not is_ready(it))
    statuses = (it for pod in filter(workload.is_newest, unready) for it in statuses_of(pod))
    ran = any(it.get("restartCount") or dig(it, "state", "running") for it in statuses)
    of_the_node = workload.ref.namespace == SYSTEM or workload.template["spec"].get("hostNetwork")
    if of_the_node or not ran:
        return False
    others = [it for it in snapshot.workloads_in(workload.ref.namespace) if it is not workload]
    return len(others) > 1 and not any(own_resolver(it, snapshot) for it in others)
