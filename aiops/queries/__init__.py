"""All that a person can see, once, narrowed to their teams. It knows nothing of HTTP."""
