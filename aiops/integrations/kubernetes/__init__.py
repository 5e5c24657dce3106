"""Kubernetes clusters: their workloads and nodes."""

from aiops.core.registry import Integration
from aiops.integrations.kubernetes import claims_and_jobs, client, probes
from aiops.integrations.kubernetes.actions.cordon_node import CordonNode, UncordonNode
from aiops.integrations.kubernetes.actions.evict_pod import EvictPod
from aiops.integrations.kubernetes.actions.grow_claim import GrowClaim
from aiops.integrations.kubernetes.actions.rerun_job import RerunJob
from aiops.integrations.kubernetes.actions.restart_workload import RestartWorkload
from aiops.integrations.kubernetes.actions.rollback_deployment import RollbackDeployment
from aiops.integrations.kubernetes.actions.scale_replicas import ScaleReplicas
from aiops.integrations.kubernetes.actions.set_memory_limit import SetMemoryLimit
from aiops.integrations.kubernetes.diagnosis.examining import examine
from aiops.integrations.kubernetes.kubeconfig import login_from
from aiops.integrations.kubernetes.objects import TARGET_KINDS
from aiops.integrations.kubernetes.pod_logs import PodLogs
from aiops.integrations.kubernetes.survey import survey_cluster

integration = Integration(
    name="kubernetes",
    title="Kubernetes",
    connections=[client.KIND],
    probes=[
        probes.KubernetesWorkload,
        probes.KubernetesEvents,
        probes.KubernetesRollouts,
        probes.KubernetesLastTermination,
        probes.KubernetesNode,
        claims_and_jobs.KubernetesClaim,
        claims_and_jobs.KubernetesJob,
        PodLogs,
    ],
    actions=[
        CordonNode,
        EvictPod,
        GrowClaim,
        RerunJob,
        RollbackDeployment,
        ScaleReplicas,
        SetMemoryLimit,
        UncordonNode,
    ],
    target_kinds=TARGET_KINDS,
    restarts=[RestartWorkload],
    surveys={"kubernetes": survey_cluster},
    examiners={"kubernetes": examine},
    client_files={"kubeconfig": login_from},
)
