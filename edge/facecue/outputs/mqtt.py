"""Keeps a broker told of presence, events and pictures, through restarts of either side."""

import json
import logging
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass

from paho.mqtt.client import MQTT_ERR_SUCCESS, MQTTMessage, MQTTMessageInfo

from facecue.capture.jpeg import jpeg
from facecue.outputs.base import Link, Output, OutputError
from facecue.outputs.broker import GOODBYE_SECONDS, Connection, tls_context
from facecue.outputs.discovery import Topics, discovery_message
from facecue.outputs.encoding import event_json
from facecue.outputs.settings import MqttSettings
from facecue.visits.events import Event

log = logging.getLogger(__name__)

# A doorbell may ring a little late, but not an hour late.
OUTBOX_SECONDS = 60
OUTBOX_MESSAGES = 128
MAX_RETRY_SECONDS = 15


@dataclass(slots=True)
class _Letter:
    """An event or a picture, kept until the broker acknowledges it."""

    topic: str
    payload: bytes
    retain: bool
    expires: float
    receipt: MQTTMessageInfo | None = None

    @property
    def delivered(self) -> bool:
        receipt = self.receipt
        return receipt is not None and receipt.rc == MQTT_ERR_SUCCESS and receipt.is_published()


class Mqtt(Output):
    """Publishes for one camera, and takes its pause commands.

    Args:
        restore_pause: Whether to take up a pause that the broker remembers from an earlier run.
    """

    name = "mqtt"
    tick_seconds = 0.25

    def __init__(
        self,
        settings: MqttSettings,
        camera: str,
        link: Link,
        restore_pause: bool = True,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self._settings = settings
        self._link = link
        self._restore_pause = restore_pause
        self._clock = clock
        self._tls = tls_context(settings)
        self._topics = Topics(settings, camera)
        self._discovery = json.dumps(discovery_message(self._topics, camera, settings.snapshot))
        self._connection: Connection | None = None
        self._connected_at = self._retry_at = clock()
        self._retry_seconds = 1
        self._announce = self._closed = False
        self._count = 0
        self._published: dict[str, str] = {}
        self._outbox: deque[_Letter] = deque(maxlen=OUTBOX_MESSAGES)

    def wants(self, event: Event) -> bool:
        return self._settings.updates or super().wants(event)

    def handle(self, event: Event) -> None:
        self._count = event.count
        # The picture goes first, so that an automation finds it when the event arrives.
        if self._settings.snapshot and event.new_shot and event.shot:
            picture = jpeg(event.shot.image)
            self._post(self._topics.snapshot, picture, self._settings.retain_snapshot)
        if event.type != "update":
            self._post(self._topics.event, event_json(event, event_type=event.type))
        elif self._settings.updates and self._connection:
            self._connection.publish(self._topics.update, event_json(event), qos=0)

    def tick(self) -> None:
        now = self._clock()
        while self._outbox and (self._outbox[0].delivered or self._outbox[0].expires < now):
            self._outbox.popleft()
        if self._connection and self._connection.lost:
            self._note_loss()
        if not self._connection and now >= self._retry_at:
            self._connect()
        if self._closed:  # While we were connecting.
            self.close()
        if connection := self._connection:
            self._publish_state(connection)
            self._publish_outbox(connection)

    def close(self) -> None:
        self._closed = True
        connection, self._connection = self._connection, None
        if connection and not connection.lost:
            receipt = connection.publish(self._topics.availability, "offline", retain=True)
            if receipt.rc == MQTT_ERR_SUCCESS:
                receipt.wait_for_publish(GOODBYE_SECONDS)
            connection.close()

    def _post(self, topic: str, payload: bytes, retain: bool = False) -> None:
        self._outbox.append(_Letter(topic, payload, retain, self._clock() + OUTBOX_SECONDS))

    def _note_loss(self) -> None:
        self._connection = None
        if self._clock() - self._connected_at > 2 * MAX_RETRY_SECONDS:
            self._retry_seconds = 1
            log.warning("mqtt: lost the broker; reconnecting")
        else:
            self._back_off()
            raise OutputError(
                "lost the broker soon after connecting; if this goes on, "
                "see whether another camera has the same `name` or `topic`"
            )

    def _back_off(self) -> None:
        self._retry_at = self._clock() + self._retry_seconds
        self._retry_seconds = min(2 * self._retry_seconds, MAX_RETRY_SECONDS)

    def _connect(self) -> None:
        topics = self._topics
        try:
            # The same id each time makes the broker end a dead session now. Left to time out,
            # its will would overwrite the `online` of this one.
            connection = Connection(
                self._settings, self._tls, topics.device_id, will=(topics.availability, "offline")
            )
        except OutputError:
            self._back_off()
            raise
        log.info("mqtt: connected to %s as %s", self._settings.host, topics.device_id)
        if self._restore_pause and connection.retained(topics.paused) == b"ON":
            log.info("mqtt: paused, as before the restart")
            self._link.set_paused(True)
        self._restore_pause = False
        if not self._settings.retain_snapshot and connection.retained(topics.snapshot):
            connection.publish(topics.snapshot, b"", retain=True)  # Left by other settings.
        connection.subscribe(topics.set_paused, self._on_set_paused)
        connection.subscribe(topics.home_assistant_status, self._on_home_assistant_status)
        for letter in self._outbox:
            if not letter.delivered:
                letter.receipt = None
        self._connection, self._connected_at, self._announce = connection, self._clock(), True

    def _publish_state(self, connection: Connection) -> None:
        if self._announce:
            self._announce = False
            self._published.clear()
        topics, status = self._topics, self._link.status()
        state = {topics.discovery: self._discovery} if self._settings.discovery else {}
        # Availability is last, so that what a killed run left behind never shows as current.
        state |= {
            topics.occupancy: "ON" if self._count else "OFF",
            topics.count: str(self._count),
            topics.paused: "ON" if status.paused else "OFF",
            topics.availability: "online" if status.online else "offline",
        }
        for topic, payload in state.items():
            if self._published.get(topic) != payload:
                self._published[topic] = payload
                connection.publish(topic, payload, retain=True)

    def _publish_outbox(self, connection: Connection) -> None:
        for letter in self._outbox:
            if letter.receipt is None:
                letter.receipt = connection.publish(letter.topic, letter.payload, letter.retain)

    def _on_set_paused(self, message: MQTTMessage) -> None:
        command = message.payload.strip().upper()
        if command not in (b"ON", b"OFF"):
            log.warning("mqtt: %s takes ON or OFF, not %r", message.topic, message.payload[:40])
        elif not message.retain:  # A retained command would be obeyed at every reconnection.
            self._link.set_paused(command == b"ON")

    def _on_home_assistant_status(self, message: MQTTMessage) -> None:
        if message.payload == b"online":
            self._announce = True
