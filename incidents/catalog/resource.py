from dataclasses import dataclass

from incidents.catalog.places import Place

# What names a thing within its environment.
RESOURCE_PARTS = ("cluster", "namespace", "service", "node", "host", "instance")


@dataclass(frozen=True, slots=True)
class Resource:
    """What an alert or an incident is about. An empty part is one that nobody named."""

    cluster: str = ""
    namespace: str = ""
    service: str = ""
    node: str = ""
    host: str = ""
    instance: str = ""
    # As `environments.canonical` spells it.
    environment: str = ""

    @property
    def place(self) -> Place:
        return Place(self.environment, self.cluster, self.namespace)

    def parts(self) -> dict[str, str]:
        return {part: getattr(self, part) for part in RESOURCE_PARTS}

    def named_parts(self) -> dict[str, str]:
        return {part: value for part, value in self.parts().items() if value}

    def beside(self, service: str) -> "Resource":
        """Another service of the same environment, cluster and namespace."""
        return Resource(self.cluster, self.namespace, service, environment=self.environment)

    @property
    def subject(self) -> str:
        """The service, or else the machine or the address."""
        return self.service or self.node or self.host or self.instance

    def __str__(self) -> str:
        return self.subject or self.namespace
