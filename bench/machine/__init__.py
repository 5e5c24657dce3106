"""Real faults on a real kernel, in an emulated machine."""
