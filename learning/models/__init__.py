from learning.models.digests import Digest, DigestSettings, Notice
from learning.models.evaluations import CaseResult, Evaluation, EvaluationSettings
from learning.models.memory import (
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
from learning.models.reports import Report

__all__ = [
    "CaseResult",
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
    "TermCount",
]
