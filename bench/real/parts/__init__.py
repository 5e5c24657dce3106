"""Each function installs one part into an estate, and registers it as the manual says to."""
