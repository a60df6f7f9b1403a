"""Feed a face recogniser a few sharp, padded crops of each visit.

    python examples/recogniser.py --folder crops
    python examples/recogniser.py --broker homeassistant.local --topic facecue/faces

On MQTT each crop is one raw JPEG, as Double Take expects. The login, if any, is read from the
environment variables MQTT_USERNAME and MQTT_PASSWORD.
"""

import argparse
import os
from collections import Counter
from pathlib import Path

import cv2
from paho.mqtt import publish

from facecue import watch

PADDING = 0.4

parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
parser.add_argument("source", nargs="?", default="picamera")
destination = parser.add_mutually_exclusive_group(required=True)
destination.add_argument("--folder", type=Path)
destination.add_argument("--broker")
parser.add_argument("--port", type=int, default=1883)
parser.add_argument("--topic", default="facecue/faces")
parser.add_argument("--min-pixels", type=int, default=100, help="the least size of a crop's face")
args = parser.parse_args()


def send(name: str, jpeg: bytes) -> None:
    if args.folder:
        args.folder.mkdir(parents=True, exist_ok=True)
        (args.folder / f"{name}.jpg").write_bytes(jpeg)
        return
    login: publish.AuthParameter | None = None
    if username := os.environ.get("MQTT_USERNAME"):
        login = {"username": username, "password": os.environ.get("MQTT_PASSWORD", "")}
    publish.single(args.topic, jpeg, qos=1, hostname=args.broker, port=args.port, auth=login)


sent: Counter[str] = Counter()
# Crops are cut from the large stream, so ask for a large one.
for event in watch(
    args.source, camera={"width": 1920, "height": 1440}, visits={"shot_padding": PADDING}
):
    # `new_shot` is set at the start, and again each time that the picture clearly improves.
    shot = event.shot if event.new_shot else None
    if shot and max(shot.image.shape[:2]) >= args.min_pixels * (1 + 2 * PADDING):
        sent[event.id] += 1
        send(f"{event.id}-{sent[event.id]}", cv2.imencode(".jpg", shot.image)[1].tobytes())
    if event.type == "end":
        print(f"visit {event.id}: {sent.pop(event.id, 0)} sent", flush=True)
