"""Any service: its client library's metrics, its runtime, and what it logs."""

from django.utils.translation import gettext_lazy

from aiops.core.registry import Integration
from incidents.investigation.finding_probe import FindingProbe

_CLOCK = r"\d\d:\d\d:\d\d"

integration = Integration(
    name="application",
    title=gettext_lazy("Instrumented services"),
    probes=[FindingProbe],
    log_times={
        # The development servers of Flask and Django, Tomcat, Apache httpd, and Go's glog.
        rf"\d\d/[A-Z][a-z]{{2}}/\d{{4}} {_CLOCK}": "%d/%b/%Y %H:%M:%S",
        rf"\d\d-[A-Z][a-z]{{2}}-\d{{4}} {_CLOCK}": "%d-%b-%Y %H:%M:%S",
        rf"[A-Z][a-z]{{2}} [A-Z][a-z]{{2}} \d\d {_CLOCK}\.\d+ \d{{4}}": "%a %b %d %H:%M:%S.%f %Y",
        rf"(?<=^[IWEF])\d{{4}} {_CLOCK}": "%m%d %H:%M:%S",
    },
)
