"""Whom to call and why, and what their card says."""
