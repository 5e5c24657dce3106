"""Configuration as code: `aiops apply` and `aiops export`."""
