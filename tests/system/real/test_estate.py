import pytest

from bench.real.estate import Estate
from bench.real.faults import FAULTS
from bench.real.run import play
from bench.real.switchboard import Switchboard
from tests.support.servers import system_program


@pytest.mark.long
def test_a_fault_alerts_through_alertmanager_and_mends():
    system_program("prometheus-redis-exporter", package="prometheus-redis-exporter")
    fault = FAULTS["redis-maxmemory"]

    with Switchboard() as board, Estate(fault.parts, webhook=f"{board.url}/alerts") as estate:
        result = play(fault, estate, [], board)

        assert "HighErrorRate shop" in result["alerts"]
        assert "OutOfMemoryError" in estate.log("shop-app1").read_text()
        assert not estate.alerts()
        with pytest.raises(ValueError, match="needs the parts orders-db"):
            FAULTS["postgres-stopped"].break_(estate)
    assert not estate.root.exists()
