from incidents.investigation.models.agent import AgentRun, ChatQuestion, Hypothesis, Question
from incidents.investigation.models.diagnoses import Diagnosis, Look, Suspect
from incidents.investigation.models.exchanges import Exchange
from incidents.investigation.models.kept_settings import KeptSettings
from incidents.investigation.models.settings import InvestigationSettings, ModelLimits, RankerQuery

__all__ = [
    "AgentRun",
    "ChatQuestion",
    "Diagnosis",
    "Exchange",
    "Hypothesis",
    "InvestigationSettings",
    "KeptSettings",
    "Look",
    "ModelLimits",
    "Question",
    "RankerQuery",
    "Suspect",
]
