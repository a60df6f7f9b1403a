"""A real broker on loopback, and a client that records what passes through it."""

import getpass
import os
import shutil
import socket
import subprocess
import threading
import uuid

import pytest
from paho.mqtt.client import CallbackAPIVersion, Client

from tests.outputs.kit import DEADLINE_SECONDS, eventually, free_port


def program(name):
    """A program's path. Skips the test if it is not installed."""
    path = shutil.which(name, path=os.environ["PATH"] + os.pathsep + "/usr/sbin")
    return path or pytest.skip(f"{name} is not installed")


class Mosquitto:
    """It keeps nothing across a restart."""

    def __init__(self, folder):
        self.folder = folder
        self.port = free_port()
        self.table = {"host": "127.0.0.1", "port": self.port}
        self.process = None
        self._listeners = []

    def start(self, *lines):
        settings = self.folder / "mosquitto.conf"
        common = [f"user {getpass.getuser()}", f"listener {self.port} 127.0.0.1"]
        settings.write_text("\n".join([*common, *(lines or ["allow_anonymous true"])]) + "\n")
        self.process = subprocess.Popen(
            [program("mosquitto"), "-c", settings], stderr=subprocess.DEVNULL
        )
        eventually(self._accepts)
        return self

    def _accepts(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    def stop(self):
        while self._listeners:
            self._listeners.pop().close()
        if self.process:
            self.process.kill()
            self.process.wait()

    def listen(self):
        self._listeners.append(Listener(self.port))
        return self._listeners[-1]

    def retained(self):
        return {
            message.topic: message.payload for message in self.listen().sync() if message.retain
        }


class Listener:
    def __init__(self, port):
        self.messages = []
        self._client = Client(CallbackAPIVersion.VERSION2)
        self._client.on_message = lambda _client, _data, message: self.messages.append(message)
        subscribed = threading.Event()
        self._client.on_subscribe = lambda *_: subscribed.set()
        self._client.connect("127.0.0.1", port)
        self._client.loop_start()
        self._client.subscribe("#", qos=1)
        assert subscribed.wait(DEADLINE_SECONDS)

    def payloads(self, topic):
        return [message.payload for message in self.messages if message.topic == topic]

    def wait_for(self, topic, payload):
        """Wait until the latest message on `topic` is `payload`."""
        eventually(lambda: self.payloads(topic)[-1:] == [payload])

    def publish(self, topic, payload, retain=False):
        self._client.publish(topic, payload, 1, retain).wait_for_publish(DEADLINE_SECONDS)

    def sync(self):
        """Every message that the broker had accepted before this call."""
        mark = uuid.uuid4().hex.encode()
        self.publish("sync", mark)
        eventually(lambda: mark in self.payloads("sync"))
        return [message for message in self.messages if message.topic != "sync"]

    def close(self):
        self._client.disconnect()
        self._client.loop_stop()
