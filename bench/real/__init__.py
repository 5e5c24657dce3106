"""A black-box benchmark of diagnosis, on real programs that are really broken."""
