import json
import subprocess
import sys

import pytest

from facecue.outputs.base import OutputError
from tests.outputs.kit import DEADLINE_SECONDS, REPOSITORY, long_visit

FLOOD = """
import time
from facecue.outputs import group
from tests.outputs.kit import Service, event
group.CLOSE_SECONDS = 0.1
with Service().outputs(stdout={}) as outputs:
    while not (outputs.reader_gone or outputs.failed):
        outputs.send(event("update"))
        time.sleep(0.0005)
"""


def test_each_event_is_one_line(service, capfd):
    events = long_visit()
    service.replay(events, stdout={})
    lines = capfd.readouterr().out.splitlines()
    assert [json.loads(line) for line in lines] == [each.as_dict() for each in events]


def test_updates_can_be_left_out(service, capfd):
    service.replay(long_visit(), stdout={"updates": False})
    lines = capfd.readouterr().out.splitlines()
    assert [json.loads(line)["type"] for line in lines] == ["start", "end"]


@pytest.mark.parametrize("reader", ["leaves", "never reads"])
def test_the_reader_can_neither_stall_nor_crash_the_service(reader):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", FLOOD], cwd=REPOSITORY, **pipes) as process:
        if reader == "leaves":
            process.stdout.close()
        assert process.wait(DEADLINE_SECONDS) == 0
        assert b"Error" not in process.stderr.read()


def test_a_closed_output_is_refused_at_the_start(service, monkeypatch):
    monkeypatch.setattr(sys, "stdout", None)
    with pytest.raises(OutputError, match="standard output is closed"):
        service.outputs(stdout={})
