from django.db import models
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _
from pgvector.django import HalfVectorField

from incidents.catalog.fields import ResourceFields
from incidents.investigation.models import Diagnosis, Look
from incidents.models import Incident


class Collection(models.TextChoices):
    """Searched apart, so that many look-alikes in one cannot crowd out a hit in another."""

    # Incidents whose fix was verified and whose cause a person confirmed.
    PROVEN = "proven"
    RESOLVED = "resolved"
    KNOWLEDGE = "knowledge"


class IndexedText(models.Model):
    collection = models.CharField(choices=Collection)
    text = models.TextField()
    # Term to count.
    terms = models.JSONField()

    def __str__(self) -> str:
        return self.text[:80]


class Posting(models.Model):
    pk = models.CompositePrimaryKey("collection", "term", "text_id")
    collection = models.CharField(db_collation="C")
    term = models.CharField(db_collation="C")
    # Found again through the text's `terms`, which saves an index as large as the table.
    text_id = models.BigIntegerField()

    def __str__(self) -> str:
        return self.term


class TermCount(models.Model):
    """How many texts have a term. The empty term counts the collection as a whole."""

    pk = models.CompositePrimaryKey("collection", "term")
    collection = models.CharField(db_collation="C")
    term = models.CharField(db_collation="C")
    texts = models.IntegerField()
    occurrences = models.BigIntegerField()

    def __str__(self) -> str:
        return f"{self.term}: {self.texts}"


class EmbeddingSpace(models.Model):
    """One model's vectors. They are never compared with another's."""

    identity = models.TextField(unique=True)
    dimensions = models.PositiveIntegerField()
    embedded_up_to = models.BigIntegerField(default=0)

    def __str__(self) -> str:
        return self.identity


class Embedding(models.Model):
    space = models.ForeignKey(EmbeddingSpace, models.CASCADE, db_index=False)
    text = models.ForeignKey(IndexedText, models.CASCADE)
    collection = models.CharField()
    # Each space has HNSW indexes of its own size: see `retrieval.vectors`.
    vector = HalfVectorField()

    def __str__(self) -> str:
        return f"embedding of text {self.text_id}"


class CorpusEntry(ResourceFields):
    """A resolved incident as tier 2 remembers it. Its resource is the one that alerted."""

    incident = models.ForeignKey(Incident, models.CASCADE, related_name="corpus_entries")
    version = models.PositiveIntegerField(default=1)
    diagnosis = models.ForeignKey(Diagnosis, models.SET_NULL, null=True, related_name="+")
    # In words that hold beyond that day. Where it is empty, the diagnosis has them.
    cause = models.TextField(blank=True, db_default="")
    # Set if the look had found a mechanism.
    look = models.ForeignKey(Look, models.SET_NULL, null=True, related_name="+")
    alert_names = models.JSONField(default=list)
    # The `Proposal` that was carried out and verified.
    proposal = models.JSONField(null=True)
    proven = models.BooleanField(default=False)
    wrong_matches = models.PositiveIntegerField(default=0)
    # None once it is superseded or retired.
    indexed = models.OneToOneField(IndexedText, models.SET_NULL, null=True, related_name="entry")
    retired = models.BooleanField(default=False)

    class Meta:
        verbose_name_plural = "corpus entries"
        constraints = [
            models.UniqueConstraint(fields=["incident", "version"], name="corpus_version_once")
        ]

    def __str__(self) -> str:
        return f"incident #{self.incident_id} v{self.version}"


class Match(models.Model):
    """A past incident that resembles this one, and what came of the comparison."""

    class Outcome(models.TextChoices):
        SIMILAR = "similar", _("Similar")
        CONFIRMED = "confirmed", _("Its checks hold again")
        WRONG = "wrong", _("Ruled out")

    incident = models.ForeignKey(Incident, models.CASCADE, related_name="matches")
    entry = models.ForeignKey(CorpusEntry, models.CASCADE, related_name="matches")
    similarity = models.FloatField()
    outcome = models.CharField(choices=Outcome, default=Outcome.SIMILAR)
    reason = models.TextField()

    class Meta:
        ordering = ["-similarity"]
        constraints = [models.UniqueConstraint(fields=["incident", "entry"], name="match_once")]

    def __str__(self) -> str:
        return f"{self.entry}: {self.outcome}"


class Feedback(models.Model):
    """A person's latest word on a diagnosis."""

    diagnosis = models.OneToOneField(Diagnosis, models.CASCADE, related_name="feedback")
    accepted = models.BooleanField()
    author = models.CharField()
    note = models.TextField(blank=True)
    at = models.DateTimeField()

    def __str__(self) -> str:
        if self.accepted:
            return gettext("accepted by %(name)s") % {"name": self.author}
        return gettext("rejected by %(name)s") % {"name": self.author}


class KnowledgeDocument(models.Model):
    name = models.TextField(unique=True)
    # The file that it was added from, if that was on the command line.
    path = models.TextField(blank=True, db_default="")
    # Redacted. Empty if an earlier release added it, which kept only the passages.
    text = models.TextField(blank=True, db_default="", editable=False)
    digest = models.CharField()
    added_by = models.CharField()
    added_at = models.DateTimeField()

    class Meta:
        ordering = ["name"]

    def __str__(self) -> str:
        return self.name

    def get_absolute_url(self) -> str:
        return f"/knowledge/{self.pk}/"


class KnowledgeChunk(models.Model):
    document = models.ForeignKey(KnowledgeDocument, models.CASCADE, related_name="chunks")
    position = models.PositiveIntegerField()
    heading = models.TextField(blank=True)
    text = models.TextField()
    indexed = models.OneToOneField(IndexedText, models.CASCADE, related_name="chunk")

    class Meta:
        ordering = ["position"]

    def __str__(self) -> str:
        return f"{self.document}#{self.position}"

    def get_absolute_url(self) -> str:
        return f"/knowledge/{self.document_id}/#passage-{self.position}"


class Citation(models.Model):
    """An investigation of the incident was given a passage of the document."""

    incident = models.ForeignKey(Incident, models.CASCADE, related_name="citations", db_index=False)
    document = models.ForeignKey(KnowledgeDocument, models.CASCADE, related_name="citations")
    position = models.PositiveIntegerField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["incident", "document"], name="cited_once")]

    def __str__(self) -> str:
        return f"{self.document}#{self.position}"
