from dataclasses import asdict, dataclass, fields


@dataclass(frozen=True, slots=True)
class Resource:
    """What an alert or an incident is about. An empty part is one that nobody named."""

    cluster: str = ""
    namespace: str = ""
    service: str = ""
    node: str = ""
    host: str = ""
    instance: str = ""

    def named_parts(self) -> dict[str, str]:
        return {part: value for part, value in asdict(self).items() if value}

    def __str__(self) -> str:
        return self.service or self.node or self.host or self.instance or self.namespace


RESOURCE_PARTS = tuple(field.name for field in fields(Resource))
