"""What a client of one OpenAPI document would find broken by another."""


def breaking_changes(old, new):
    before, after = _Promises(old), _Promises(new)
    broken = [f"no longer {promise}" for promise in before.offers - after.offers]
    broken += [
        f"now {place} {demand}"
        for place, demand in after.demands - before.demands
        # What is new may demand what it likes.
        if place in before.places
    ]
    return sorted(broken)


class _Promises:
    """Flattens a document. An offer must stay; a demand on an old place must not be added."""

    def __init__(self, document):
        self.schemas = document["components"]["schemas"]
        self.offers, self.demands, self.places = set(), set(), set()
        for path, methods in document["paths"].items():
            for method, operation in methods.items():
                self._operation(f"{method.upper()} {path}", operation)

    def _operation(self, name, operation):
        self.offers.add(name)
        self.places.add(name)
        for parameter in operation.get("parameters", []):
            self._walk(f"{name} ?{parameter['name']}", parameter.get("schema", {}), sent=True)
            if parameter.get("required"):
                self.demands.add((name, f"requires {parameter['name']}"))
        body = operation.get("requestBody", {})
        if body.get("required"):
            self.demands.add((name, "requires a body"))
        for media, content in body.get("content", {}).items():
            self._walk(f"{name} takes {media} ", content["schema"], sent=True)
        for status, response in operation["responses"].items():
            self.offers.add(f"{name} {status}")
            for media, content in response.get("content", {}).items():
                self._walk(f"{name} {status} gives {media} ", content["schema"], sent=False)

    def _walk(self, place, schema, sent, within=()):
        self.offers.add(place)
        self.places.add(place)
        if name := schema.get("$ref", "").rpartition("/")[2]:
            if name not in within:
                self._walk(place, self.schemas[name], sent, (*within, name))
            return
        kinds = schema.get("type", [])
        kinds = [kinds] if isinstance(kinds, str) else kinds
        if sent:
            self.offers |= {f"{place} as {value}" for value in [*kinds, *schema.get("enum", [])]}
            self.demands |= {(place, f"requires {key}") for key in schema.get("required", [])}
        else:
            self.demands |= {(place, f"may be {kind}") for kind in kinds}
            self.offers |= {f"{place}.{key} always" for key in schema.get("required", [])}
        for key, part in schema.get("properties", {}).items():
            self._walk(f"{place}.{key}", part, sent, within)
        if "items" in schema:
            self._walk(f"{place}[]", schema["items"], sent, within)
        for keyword in "allOf", "oneOf", "anyOf":
            for part in schema.get(keyword, []):
                self._walk(place, part, sent, within)
