from incidents.alerts.admin import sources

__all__ = ["sources"]
