"""The MQTT output and the doorbell example, as real Home Assistant sees them."""

import base64
import json
import os
import subprocess
import tomllib
from contextlib import contextmanager
from pathlib import Path

import pytest

from facecue.outputs.discovery import Topics, discovery_message
from facecue.outputs.settings import MqttSettings
from tests.outputs.kit import (
    AWKWARD_NAMES,
    REPOSITORY,
    Service,
    event,
    eventually,
    free_port,
    grey_of,
    long_visit,
)
from tests.outputs.mosquitto import Mosquitto

DOORBELL = REPOSITORY / "examples/doorbell"
OCCUPANCY, FACES = "binary_sensor.front_door_occupancy", "sensor.front_door_faces"
VISIT, PAUSE = "event.front_door_visit", "switch.front_door_pause"
SNAPSHOT = "image.front_door_snapshot"


@contextmanager
def home_assistant(folder, broker):
    python = Path(os.environ["HASS_ENVIRONMENT"], "bin/python")
    arguments = [folder, str(broker.port), str(free_port()), DOORBELL / "automation.yaml"]
    with subprocess.Popen(
        [python, Path(__file__).with_name("hass.py"), *arguments],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    ) as process:

        def ask(*request):
            print(json.dumps(request), file=process.stdin, flush=True)
            return json.loads(process.stdout.readline())

        ask("states")
        yield ask
        process.stdin.close()


def shows(ask, entity, state):
    eventually(lambda: ask("states").get(entity, {}).get("state") == state)


@pytest.fixture
def broker(tmp_path):
    yield (running := Mosquitto(tmp_path).start())
    running.stop()


def doorbell(service, broker, **changes):
    settings = tomllib.loads((DOORBELL / "facecue.toml").read_text())
    return service.outputs(name=settings["name"], mqtt=settings["mqtt"] | broker.table | changes)


def test_discovery_meets_the_schemas(tmp_path, broker):
    with home_assistant(tmp_path, broker) as ask:
        for name in AWKWARD_NAMES:
            message = discovery_message(Topics(MqttSettings(host="-"), name), name, True)
            assert ask("validate", message) == 5
        message["components"]["count"]["state_clas"] = "measurement"
        assert "state_clas" in ask("validate", message)


def test_a_visit_rings_once_with_its_best_picture(tmp_path, broker):
    service = Service()
    with home_assistant(tmp_path, broker) as ask:
        with doorbell(service, broker) as outputs:
            shows(ask, OCCUPANCY, "off")
            shows(ask, PAUSE, "off")
            shows(ask, FACES, "0")
            eventually(
                lambda: {"unknown"} == {ask("states")[it]["state"] for it in (VISIT, SNAPSHOT)}
            )
            *visit, end = long_visit()
            for each in visit:
                outputs.send(each)
            shows(ask, OCCUPANCY, "on")
            shows(ask, FACES, "1")
            eventually(lambda: ask("notifications"))
            outputs.send(end)
            shows(ask, OCCUPANCY, "off")
            eventually(lambda: ask("states")[VISIT]["event_type"] == "end")
            assert ask("states")[VISIT]["duration_seconds"] == 2

            ask("call", "switch", "turn_on", PAUSE)
            shows(ask, PAUSE, "on")
            assert service.status.paused
        shows(ask, OCCUPANCY, "unavailable")
        assert [grey_of(base64.b64decode(each)) for each in ask("notifications")] == [150]

        with doorbell(service, broker, snapshot=False):
            shows(ask, OCCUPANCY, "off")
            eventually(lambda: set(ask("states")) == {OCCUPANCY, FACES, VISIT, PAUSE})
        assert ask("complaints") == []


def test_entities_survive_restarts_of_either_side_without_ringing(tmp_path, broker):
    with doorbell(Service(), broker, snapshot=False) as outputs:
        outputs.send(event("start"))
        broker.listen().wait_for("facecue/front-door/occupancy", b"ON")
        with home_assistant(tmp_path, broker) as ask:
            shows(ask, OCCUPANCY, "on")
            assert ask("complaints") == []
            broker.stop()
            shows(ask, OCCUPANCY, "unavailable")
            broker.start()
            shows(ask, OCCUPANCY, "on")
            assert ask("notifications") == []
        with home_assistant(tmp_path, broker) as ask:
            shows(ask, OCCUPANCY, "on")
            assert ask("complaints") == []
