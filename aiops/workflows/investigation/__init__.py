"""From symptoms to a cause: the ladder of tiers, and what a responder does by hand."""
