from typing import Literal, Self

from django.utils.translation import gettext as _
from pydantic import Field, model_validator

from aiops.core.types import Schema
from aiops.integrations.kubernetes.client import ObjectName

JOB, CLAIM = "job", "claim"


class WorkloadConfig(Schema):
    kind: Literal["Deployment", "StatefulSet", "DaemonSet"] = "Deployment"
    name: ObjectName
    min_replicas: int = Field(1, ge=0)
    max_replicas: int = Field(20, ge=1)

    @model_validator(mode="after")
    def _has_a_range(self) -> Self:
        if self.min_replicas > self.max_replicas:
            raise ValueError(_("min_replicas is above max_replicas"))
        return self


class JobConfig(Schema):
    kind: Literal["CronJob", "Job"] = "CronJob"
    name: ObjectName


class ClaimConfig(Schema):
    name: ObjectName


class NodeConfig(Schema):
    pass
