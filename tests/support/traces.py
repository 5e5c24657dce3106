"""Made-up traces."""

from itertools import count

from aiops.connectors.traces import Span, Trace

_ids = count(1)


def span(service, operation, start, seconds, *children, **fields):
    """`start` counts from the trace's."""
    return (
        {"service": service, "operation": operation, "seconds": seconds} | fields,
        start,
        children,
    )


def trace(root, at=1000.0):
    spans, pending = [], [("", root)]
    for parent, (fields, start, children) in pending:
        spans.append(Span(f"{next(_ids):016x}", parent, start=at + start, **fields))
        pending += [(spans[-1].id, child) for child in children]
    return Trace(f"{next(_ids):032x}", spans)


def checkout(
    at=1000.0, query=0.02, queries=1, way=0.0, error="", operation="POST /buy", **resource
):
    """web calls cart, which queries a database, and beside that stock, which always takes long."""
    bad = {"failed": bool(error)}
    inner = 0.01 + query * queries
    selects = [
        span("cart", "SELECT", way + query * n, query, kind="client", peer="db", error=error, **bad)
        for n in range(queries)
    ]
    answer = span("cart", "GET /cart", way, inner, *selects, kind="server", **bad)
    calls = [
        span("web", "GET", 0, way + inner, answer, kind="client", address="cart:80", **bad),
        span("web", "GET", way + inner, 0.3, kind="client", peer="stock"),
    ]
    whole = way + inner + 0.31
    return trace(
        span("web", operation, 0, whole, *calls, kind="server", resource=resource, **bad), at
    )
