from learning.models.digests import Digest, DigestSettings, Notice
from learning.models.evaluations import CaseResult, Evaluation, EvaluationSettings
from learning.models.memory import (
    Citation,
    Collection,
    CorpusEntry,
    Embedding,
    EmbeddingSpace,
    Feedback,
    IndexedText,
    KnowledgeChunk,
    KnowledgeDocument,
    Match,
    Posting,
    TermCount,
)
from learning.models.reports import Report, ReportDraft

__all__ = [
    "CaseResult",
    "Citation",
    "Collection",
    "CorpusEntry",
    "Digest",
    "DigestSettings",
    "Embedding",
    "EmbeddingSpace",
    "Evaluation",
    "EvaluationSettings",
    "Feedback",
    "IndexedText",
    "KnowledgeChunk",
    "KnowledgeDocument",
    "Match",
    "Notice",
    "Posting",
    "Report",
    "ReportDraft",
    "TermCount",
]
