"""What every part is forked with, so that a restart does not spend seconds on imports."""

import httpx2  # noqa: F401

import aiops.jobs.worker  # noqa: F401 (it sets Django up)
from aiops.jobs.registry import handlers

handlers()
