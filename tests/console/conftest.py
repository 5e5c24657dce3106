import pytest


@pytest.fixture(autouse=True)
def _no_scan_of_static_files(settings):
    """Otherwise WhiteNoise lists them all again for each new test client."""
    settings.WHITENOISE_AUTOREFRESH = True
