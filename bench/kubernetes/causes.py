"""The product's failure modes, as the benchmark's `causes.json` calls them."""

BY_MODE = {
    "service account missing": "missing_service_account",
    "container runtime down": "containerd_unavailable",
    "kube-proxy down": "kube_proxy_unavailable",
    "scheduler down": "kube_scheduler_unavailable",
    "kubelet down": "kubelet_unavailable",
    "node down": "kubelet_unavailable",
    "node slow": "node_network_delay",
    "connections exhausted": "db_connection_exhaustion",
    "connection limit of a role": "db_connection_exhaustion",
    "read-only": "db_read_only",
    "scaled to zero": "deployment_zero_replicas",
    "probe too impatient": "liveness_probe_incorrect_timing",
    "container out of memory": "oom_killed",
    "killed for lack of memory": "oom_killed",
    "out of memory": "oom_killed",
    "port taken by a sidecar": "service_sidecar_port_conflict",
    "node affinity matches no node": "node_affinity_mismatch",
    "nodes cordoned": "node_cordon_mismatch",
    "node selector matches no node": "node_selector_mismatch",
    "pod anti-affinity rules out every node": "pod_anti_affinity_conflict",
    "taint not tolerated": "taint_toleration_mismatch",
    "volume bound elsewhere": "pv_binding_occupied",
    "access mode not offered": "pvc_access_mode_mismatch",
    "volume too small": "pvc_capacity_mismatch",
    "claim selects no volume": "pvc_selector_mismatch",
    "storage class does not fit": "pvc_storage_class_mismatch",
    "route does not reach it": "gateway_misroute",
    "name does not resolve": "service_dns_resolution_failure",
    "wrong DNS policy": "service_dns_resolution_failure",
    "host alias hides a service": "service_dns_resolution_failure",
    "wrong address": "service_env_var_address_mismatch",
    "service sends to the wrong port": "service_port_mapping_mismatch",
    "service has the wrong protocol": "service_protocol_mismatch",
    "service selects the wrong pods": "service_selector_mismatch",
    "service has no pods": "service_selector_mismatch",
    "registry does not resolve": "image_registry_dns_failure",
    "image not found": "incorrect_image_reference",
    "image pull denied": "missing_image_pull_secret",
    "secret or config map missing": "missing_secret_binding",
    "volume permission denied": "volume_mount_permission_denied",
}
OF_QUOTAS = ("quota exceeded", "quota nearly used", "resources not stated")
# The first word that a quota's resource has decides.
QUOTAS = {
    "cpu": "cpu",
    "memory": "memory",
    "storage": "storage",
    "persistentvolumeclaims": "storage",
    "services": "service",
    "pods": "pod",
}


def cause_of(found):
    """A failure mode that the benchmark does not have keeps its own name, and is wrong."""
    mode, figures = found.failure_mode, found.figures
    resource, is_mysql = figures.get("resource", ""), figures.get("technology") == "MySQL"
    probe = "readiness" if figures.get("probe") == "readiness" else "liveness"
    limited = resource or figures.get("message", "")
    if mode in OF_QUOTAS and (kind := next((v for k, v in QUOTAS.items() if k in limited), "")):
        return f"namespace_{kind}_quota_exceeded"
    match mode:
        case "no node has room" if resource in ("cpu", "memory"):
            return f"{resource}_capacity_mismatch"
        case "probe asks the wrong port":
            return f"{probe}_probe_incorrect_port"
        case "probe speaks the wrong protocol":
            return f"{probe}_probe_incorrect_protocol"
        case "wrong credentials" if is_mysql:
            return "mysql_invalid_credentials"
        case "cannot reach a dependency":
            return "mysql_invalid_port" if is_mysql else "service_env_var_address_mismatch"
        case "blocked by a network policy" if "address" not in figures:
            return "service_dns_resolution_failure"
    return BY_MODE.get(mode, mode)


def object_of(found):
    if not found.namespace:
        return f"node/{found.component}"
    if found.failure_mode in OF_QUOTAS:
        return f"namespace/{found.namespace}"
    return f"app/{found.component}"
