"""The look: every sign that fits is read unasked, and the findings are explained.

Nothing in this package touches the database. `run.look` takes plain values and readers.
"""
