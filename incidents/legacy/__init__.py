"""Import of incidents from another system, out of a CSV or JSON file."""
