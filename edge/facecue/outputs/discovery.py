"""The MQTT topics, and the message that describes them to Home Assistant."""

from importlib.metadata import version
from typing import Any

from facecue.outputs.encoding import slug
from facecue.outputs.settings import MqttSettings


class Topics:
    """One camera's topics.

    Attributes:
        device_id: Follows the base topic, so a camera with a fixed `topic` can be renamed.
    """

    def __init__(self, settings: MqttSettings, camera: str) -> None:
        base = settings.topic or f"facecue/{slug(camera)}"
        self.device_id = "facecue-" + slug(base.removeprefix("facecue/").replace("/", "-"))
        self.availability = f"{base}/availability"
        self.occupancy = f"{base}/occupancy"
        self.count = f"{base}/count"
        self.event = f"{base}/event"
        self.update = f"{base}/update"
        self.snapshot = f"{base}/snapshot"
        self.paused = f"{base}/paused"
        self.set_paused = f"{base}/paused/set"
        self.discovery = f"{settings.discovery_prefix}/device/{self.device_id}/config"
        self.home_assistant_status = f"{settings.discovery_prefix}/status"


def discovery_message(topics: Topics, camera: str, with_snapshot: bool) -> dict[str, Any]:
    components: dict[str, dict[str, Any]] = {
        "occupancy": {
            "platform": "binary_sensor",
            "name": "Occupancy",
            "device_class": "occupancy",
            "state_topic": topics.occupancy,
        },
        "count": {
            "platform": "sensor",
            "name": "Faces",
            "icon": "mdi:account-multiple",
            "state_class": "measurement",
            "state_topic": topics.count,
        },
        "visit": {
            "platform": "event",
            "name": "Visit",
            "icon": "mdi:account-clock",
            "event_types": ["start", "end"],
            "state_topic": topics.event,
        },
        "pause": {
            "platform": "switch",
            "name": "Pause",
            "icon": "mdi:pause",
            "state_topic": topics.paused,
            "command_topic": topics.set_paused,
        },
        "snapshot": {
            "platform": "image",
            "name": "Snapshot",
            "content_type": "image/jpeg",
            "image_topic": topics.snapshot,
        },
    }
    for key, component in components.items():
        component["unique_id"] = f"{topics.device_id}_{key}"
    if not with_snapshot:
        # A bare platform removes the entity, in case snapshots were on before.
        components["snapshot"] = {"platform": "image"}
    release = version("facecue")
    return {
        "device": {
            "identifiers": [topics.device_id],
            "name": camera,
            "model": "facecue",
            "sw_version": release,
        },
        "origin": {"name": "facecue", "sw_version": release},
        "availability_topic": topics.availability,
        "qos": 1,
        "components": components,
    }
