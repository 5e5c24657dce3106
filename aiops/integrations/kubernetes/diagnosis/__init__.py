"""Follows each pod's and each request's path through a cluster, and says where it stops.

`reading` takes a snapshot. All else is a pure function of it: one module for each stage of the
path gives faults, and `blame` keeps the causes among them. Their sentences are in signs.yaml.
"""
