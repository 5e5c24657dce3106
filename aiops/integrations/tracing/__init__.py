"""What all stores of traces have in common: the comparison, as a finding and as a probe."""

from django.utils.translation import gettext_lazy

from aiops.core.registry import Integration
from aiops.integrations.tracing.probes import Traces

integration = Integration(name="tracing", title=gettext_lazy("Traces"), probes=[Traces])
