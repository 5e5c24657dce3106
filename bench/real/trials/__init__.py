"""Faults written without sight of how AIOps diagnoses. Play each file with `--faults FILE`."""
