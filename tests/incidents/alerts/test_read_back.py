from aiops.connectors.models import Connection
from incidents.alerts.ingest import readback
from incidents.alerts.models import Alert
from tests.support.alerts import fire, make_source
from tests.support.servers import free_port

LABELS = {"alertname": "QueueBacklog", "service": "mailer", "severity": "critical"}


def test_unreachable_alertmanager_changes_no_alert_and_shows_why(db, wait):
    config = {"url": f"http://127.0.0.1:{free_port()}"}
    server = Connection.objects.create(name="am", kind="alertmanager", config=config)
    source = make_source(alertmanager=server)
    fire(source, **LABELS)

    readback.read_back(source.pk)
    wait(hours=1)

    assert Alert.objects.get().status == "firing"
    assert Connection.objects.get().last_error
