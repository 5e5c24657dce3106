"""Breaks a running installation at random, and judges what it did meanwhile."""
