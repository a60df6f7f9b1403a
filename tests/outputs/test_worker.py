import subprocess
import sys
import threading

import pytest

from facecue.outputs.base import Output, OutputError
from facecue.outputs.worker import CAPACITY, Worker
from tests.outputs.kit import DEADLINE_SECONDS, event, eventually, free_port


class Gated(Output):
    """Handles nothing until its gate opens."""

    name = "gated"

    def __init__(self):
        self.gate = threading.Event()
        self.handled = []
        self.closed = False

    def wants(self, event):
        return True

    def handle(self, event):
        self.gate.wait(DEADLINE_SECONDS)
        if event.id == "bad":
            raise OutputError("it broke")
        self.handled.append(event.type)

    def close(self):
        self.closed = True


def test_a_stuck_output_loses_updates_before_it_loses_an_end(caplog):
    worker = Worker(output := Gated())
    for each in [event("start"), *[event("update")] * 10 * CAPACITY, event("end")]:
        worker.send(each)
    assert output.handled == []
    output.gate.set()
    worker.close(None)
    assert output.handled == ["start", *["update"] * (CAPACITY // 2 - 1), "end"]
    assert caplog.text.count("too slow") == 1
    assert worker.failed


def test_a_replay_waits_and_loses_nothing():
    worker = Worker(output := Gated(), live=False)
    threading.Timer(0.1, output.gate.set).start()
    for each in [event("update")] * 10 * CAPACITY:
        worker.send(each)
    worker.close(None)
    assert len(output.handled) == 10 * CAPACITY
    assert not worker.failed


def test_closing_does_not_wait_for_a_stuck_output(caplog):
    worker = Worker(output := Gated())
    worker.send(event("start"))
    worker.send(event("end"))
    worker.close(0.05)
    assert output.closed
    assert "2 events undelivered" in caplog.text
    output.gate.set()
    eventually(lambda: "gated" not in [thread.name for thread in threading.enumerate()])
    assert "end" not in output.handled


def test_a_repeated_failure_is_logged_once_and_later_events_arrive(caplog):
    worker = Worker(output := Gated())
    for each in [*[event(visit="bad")] * 20, event("end")]:
        worker.send(each)
    output.gate.set()
    worker.close(None)
    assert output.handled == ["end"]
    assert caplog.messages == ["gated: it broke"]


def test_if_one_output_cannot_start_the_others_are_closed(service):
    before = set(threading.enumerate())
    broken = {"host": "127.0.0.1", "tls": True, "ca_file": "absent.pem"}
    with pytest.raises(OutputError, match=r"`ca_file` absent\.pem"):
        service.outputs(preview={"port": free_port()}, mqtt=broken)
    eventually(lambda: set(threading.enumerate()) <= before)


def test_paho_and_aiohttp_load_only_when_wanted():
    code = "import sys, facecue.outputs.group; print({'paho', 'aiohttp'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
