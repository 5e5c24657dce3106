"""The look on small real services, one for each instrumentation library."""
