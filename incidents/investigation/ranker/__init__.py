"""Ranks services as root causes, without a model. Only `live` needs Django."""
