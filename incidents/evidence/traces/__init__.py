"""Compares failing and slow traces with normal ones. Probes, the look and the ranker share it."""
