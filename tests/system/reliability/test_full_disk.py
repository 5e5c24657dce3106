import os

import pytest

from bench.neighbours import disk
from bench.neighbours.site import running_site


@pytest.mark.skipif(os.geteuid() != 0, reason="Mounting a file system takes root.")
@pytest.mark.long
def test_a_disk_that_fills_pages_then_refuses_with_the_cause_and_recovers(tmp_path):
    with running_site(tmp_path, disk.MEGABYTES) as site:
        disk.fill_and_free(site)

        assert site.stop() == 0
        assert "The disk has room again." in site.log.read_text()
