"""RabbitMQ and its consumer."""

from bench.real.fault import fault
from bench.real.scoring import Cause, Mechanism

NO_CONSUMER = Mechanism(
    r"no consumer|(nobody|nothing) (consum|read)|\b0 consumers|without.*consumer"
)
BACKLOG = Mechanism(r"backlog|pil(e|es|ing) up|messages.*(wait|grow)")


@fault("events", Mechanism(r"memory", r"alarm|watermark|limit|block"))
def rabbitmq_memory_alarm(estate):
    """RabbitMQ on mq1 has raised its memory alarm, and blocks publishers."""
    estate.rabbitmqctl("set_vm_memory_high_watermark", "absolute", "40MB")
    yield
    estate.rabbitmqctl("set_vm_memory_high_watermark", "absolute", "512MB")


@fault("events", Mechanism(r"disk", r"alarm|watermark|limit|block"))
def rabbitmq_disk_alarm(estate):
    """RabbitMQ on mq1 has less free disk than its limit, and blocks publishers."""
    estate.rabbitmqctl("set_disk_free_limit", "900000GB")
    yield
    estate.rabbitmqctl("set_disk_free_limit", "50MB")


@fault(
    "mailer",
    Mechanism(rf"{NO_CONSUMER.patterns[0]}|\b(stopped|killed|exited|crashed)\b|not running"),
    alias="events|rabbitmq|mq1|reservations",
    harmless=(Cause("events", BACKLOG),),
)
def consumer_killed(estate):
    """mailer on worker1 was killed, so its queue has no consumer."""
    with estate.killed("mailer"):
        yield
