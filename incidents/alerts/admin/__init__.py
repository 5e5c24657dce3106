from incidents.alerts.admin import muting, sources, triage

__all__ = ["muting", "sources", "triage"]
