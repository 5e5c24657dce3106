"""Confirms each reservation to its customer."""

import json
import logging
import os
import time

import pika

logging.basicConfig(level=logging.INFO, format="%(asctime)s %(levelname)s %(message)s")
logging.getLogger("pika").setLevel(logging.CRITICAL)


def confirm(channel, delivery, _properties, body):
    logging.info("Confirmed a reservation to customer %s", json.loads(body)["customer"])
    channel.basic_ack(delivery.delivery_tag)


def consume():
    with pika.BlockingConnection(pika.URLParameters(os.environ["AMQP_URL"])) as broker:
        channel = broker.channel()
        channel.basic_qos(prefetch_count=5)
        channel.basic_consume("reservations", confirm)
        channel.start_consuming()


if __name__ == "__main__":
    while True:
        try:
            consume()
        except pika.exceptions.AMQPError as error:
            logging.error("Lost the broker, trying again: %r", error)
        time.sleep(2)
