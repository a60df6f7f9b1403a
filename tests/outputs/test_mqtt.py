import gc
import json
import os
import re
import signal
import subprocess
import sys

import pytest

from facecue.outputs.base import OutputError
from facecue.outputs.mqtt import OUTBOX_SECONDS, Mqtt
from facecue.outputs.settings import MqttSettings
from tests.outputs.kit import AWKWARD_NAMES, REPOSITORY, event, eventually, grey_of, long_visit

DISCOVERY = "homeassistant/device/facecue-door/config"
AVAILABILITY, COUNT, EVENT, OCCUPANCY, PAUSED, SNAPSHOT, UPDATE = (
    f"facecue/door/{leaf}"
    for leaf in ("availability", "count", "event", "occupancy", "paused", "snapshot", "update")
)


def event_ids(listener):
    listener.sync()
    return [json.loads(payload)["id"] for payload in listener.payloads(EVENT)]


def test_a_long_visit_is_one_start_one_end_and_its_best_picture(service, broker):
    listener = broker.listen()
    service.replay(long_visit(), mqtt=broker.table | {"snapshot": True})
    topics = [message.topic for message in listener.sync()]
    assert [json.loads(each)["event_type"] for each in listener.payloads(EVENT)] == ["start", "end"]
    assert [grey_of(each) for each in listener.payloads(SNAPSHOT)] == [50, 150]
    assert listener.payloads(OCCUPANCY) == [b"OFF", b"ON", b"OFF"]
    assert listener.payloads(COUNT) == [b"0", b"1", b"0"]
    assert topics.index(SNAPSHOT) < topics.index(EVENT)
    assert UPDATE not in topics
    retained = broker.retained()
    assert set(retained) == {DISCOVERY, OCCUPANCY, COUNT, PAUSED, AVAILABILITY}
    assert retained[AVAILABILITY] == b"offline"


def test_pictures_updates_and_discovery_follow_their_settings(service, broker):
    listener = broker.listen()
    events = [event("start"), event("update"), event("end")]
    service.replay(events, mqtt=broker.table | {"updates": True, "discovery": False})
    topics = {message.topic for message in listener.sync()}
    assert not topics & {SNAPSHOT, DISCOVERY}
    assert [json.loads(each) for each in listener.payloads(UPDATE)] == [events[1].as_dict()]


def test_a_picture_stays_on_the_broker_only_while_that_is_asked_for(service, broker):
    service.replay(long_visit(), mqtt=broker.table | {"snapshot": True, "retain_snapshot": True})
    assert grey_of(broker.retained()[SNAPSHOT]) == 150
    service.replay([], mqtt=broker.table)
    assert SNAPSHOT not in broker.retained()


@pytest.mark.parametrize("name", AWKWARD_NAMES)
def test_a_name_stays_text(service, broker, name):
    service.replay([], name=name, mqtt=broker.table | {"snapshot": True})
    retained = broker.retained()
    (topic,) = [each for each in retained if re.fullmatch(r"\w+/device/[a-z0-9-]+/config", each)]
    message = json.loads(retained.pop(topic))
    assert message["device"]["name"] == name
    assert message["components"]["occupancy"]["state_topic"] in retained
    assert all(re.fullmatch(r"facecue/[a-z0-9-]+/[a-z]+", each) for each in retained)


def test_availability_follows_the_camera(service, broker):
    listener = broker.listen()
    with service.outputs(mqtt=broker.table):
        listener.wait_for(AVAILABILITY, b"online")
        service.set(online=False)
        listener.wait_for(AVAILABILITY, b"offline")
        service.set(online=True)
        listener.wait_for(AVAILABILITY, b"online")


def test_the_switch_pauses_and_the_pause_outlives_a_restart(service, broker, caplog):
    listener = broker.listen()
    listener.publish(f"{PAUSED}/set", "ON", retain=True)
    with service.outputs(mqtt=broker.table):
        listener.wait_for(AVAILABILITY, b"online")
        listener.publish(f"{PAUSED}/set", b"\xff")
        eventually(lambda: "takes ON or OFF" in caplog.text)
        assert not service.status.paused
        listener.publish(f"{PAUSED}/set", "ON")
        listener.wait_for(PAUSED, b"ON")
    service.set(paused=False)
    with service.outputs(mqtt=broker.table):
        eventually(lambda: service.status.paused)
        eventually(lambda: listener.payloads(AVAILABILITY).count(b"online") == 2)
        listener.publish(f"{PAUSED}/set", "OFF")
        listener.wait_for(PAUSED, b"OFF")


def test_everything_is_sent_again_when_home_assistant_starts(service, broker):
    listener = broker.listen()
    with service.outputs(mqtt=broker.table):
        listener.wait_for(AVAILABILITY, b"online")
        listener.publish("homeassistant/status", "online")
        eventually(lambda: listener.payloads(AVAILABILITY) == [b"online"] * 2)
    assert len(listener.payloads(DISCOVERY)) == len(listener.payloads(OCCUPANCY)) == 2


def test_entities_come_back_after_a_broker_that_forgot_everything(service, broker):
    with service.outputs(mqtt=broker.table) as outputs:
        outputs.send(event("start"))
        broker.listen().wait_for(OCCUPANCY, b"ON")
        broker.stop()
        listener = broker.start().listen()
        listener.wait_for(AVAILABILITY, b"online")
        retained = broker.retained()
        assert DISCOVERY in retained
        assert retained[OCCUPANCY] == b"ON"
        listener.publish(f"{PAUSED}/set", "ON")
        listener.wait_for(PAUSED, b"ON")


def test_a_killed_service_leaves_offline_retained(broker):
    code = f"from tests.outputs.kit import *; Service().outputs(mqtt={broker.table}); input()"
    listener = broker.listen()
    with subprocess.Popen(
        [sys.executable, "-c", code], cwd=REPOSITORY, stdin=subprocess.PIPE
    ) as it:
        listener.wait_for(AVAILABILITY, b"online")
        it.kill()
    listener.wait_for(AVAILABILITY, b"offline")
    assert broker.retained()[AVAILABILITY] == b"offline"


class Stepped:
    """The output without its thread, on a clock that the test moves."""

    def __init__(self, service, broker):
        self.now = 0
        self.mqtt = Mqtt(MqttSettings(**broker.table), "Door", service.link, clock=lambda: self.now)

    def fails_with(self, words):
        try:
            self.mqtt.tick()
        except OutputError as error:
            return words in str(error)
        return False


def test_events_wait_a_minute_for_the_broker_and_no_longer(service, stopped_broker):
    stepped = Stepped(service, stopped_broker)
    assert stepped.fails_with("Connection refused")
    stepped.mqtt.handle(event(visit="stale"))
    stepped.now += OUTBOX_SECONDS - 10
    stepped.mqtt.handle(event(visit="fresh"))
    stepped.now += 20
    listener = stopped_broker.start().listen()
    stepped.mqtt.tick()
    stepped.mqtt.close()
    assert event_ids(listener) == ["fresh"]


def test_an_event_sent_into_a_dead_connection_is_sent_again(service, broker):
    stepped = Stepped(service, broker)
    stepped.mqtt.tick()
    broker.process.send_signal(signal.SIGSTOP)
    stepped.mqtt.handle(event())
    stepped.mqtt.tick()
    broker.stop()
    eventually(lambda: stepped.fails_with("lost the broker"))
    listener = broker.start().listen()
    stepped.now += 2
    stepped.mqtt.tick()
    stepped.mqtt.close()
    assert event_ids(listener) == ["abc-1"]


@pytest.mark.skipif(sys.platform != "linux", reason="counts descriptors in /proc")
def test_reconnecting_leaks_nothing(service, broker):
    def descriptors():
        return len(os.listdir("/proc/self/fd"))  # noqa: PTH208

    stepped = Stepped(service, broker)
    gc.disable()
    try:
        before = descriptors()
        for _ in range(5):
            stepped.mqtt.tick()
            broker.stop()
            eventually(lambda: stepped.fails_with("lost the broker"))
            stepped.now += 20
            assert stepped.fails_with("Connection refused")
            stepped.now += 20
            broker.start()
        eventually(lambda: descriptors() <= before)
    finally:
        gc.enable()
