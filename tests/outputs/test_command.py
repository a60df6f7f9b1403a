import json
from pathlib import Path

import pytest

from facecue.outputs import group
from tests.outputs.kit import AWKWARD_NAMES, event, eventually, grey_of, long_visit


def script(text, *arguments):
    """A command that runs `text`, with `arguments` as $1 and onwards."""
    return ["sh", "-c", text, "sh", *map(str, arguments)]


def has_died(pid_file):
    try:
        return ") Z " in Path(f"/proc/{pid_file.read_text().strip()}/stat").read_text()
    except (FileNotFoundError, ProcessLookupError):
        return True


def test_a_long_visit_runs_start_then_end_with_the_event_on_stdin(service, tmp_path):
    log, events = tmp_path / "log", long_visit()
    hooks = {
        "on_start": script('sleep 0.1; cat >> "$1"', log),
        "on_end": script('cat >> "$1"', log),
    }
    service.replay(events, command=hooks)
    received = [json.loads(line) for line in log.read_text().splitlines()]
    assert received == [events[0].as_dict(), events[-1].as_dict()]


@pytest.mark.parametrize("name", AWKWARD_NAMES)
def test_names_and_arguments_stay_text(service, capfd, name):
    hook = script('printf "%s|" "$1" "$FACECUE_CAMERA" "$FACECUE_EVENT" "$FACECUE_ID"', name)
    service.replay([event()], name=name, command={"on_start": hook})
    assert capfd.readouterr() == ("", f"{name}|{name}|start|abc-1|")


def test_the_program_cannot_speak_to_systemd(service, capfd, monkeypatch, tmp_path):
    monkeypatch.setenv("NOTIFY_SOCKET", str(tmp_path / "notify"))
    service.replay([event()], command={"on_start": script('echo "${NOTIFY_SOCKET-unset}"')})
    assert capfd.readouterr().err == "unset\n"


def test_the_snapshot_is_on_disk_before_the_program_runs(service, tmp_path):
    copy = tmp_path / "copy.jpg"
    service.replay(
        long_visit(),
        snapshots={"directory": str(tmp_path / "snapshots")},
        command={"on_end": script('cp "$FACECUE_SNAPSHOT" "$1"', copy)},
    )
    assert grey_of(copy.read_bytes()) == 150


@pytest.mark.parametrize(
    ("hook", "complaint"),
    [
        (script("exit 3", "secret"), "failed with status 3"),
        (["/no/such/program", "secret"], "No such file or directory"),
        (["echo hello"], "no shell is used"),
        ([__file__], "Permission denied"),
    ],
)
def test_a_failure_is_logged_and_the_next_hook_runs(service, tmp_path, caplog, hook, complaint):
    hooks = {"on_start": hook, "on_end": ["touch", str(tmp_path / "ended")]}
    assert service.replay([event("start"), event("end")], command=hooks).failed
    assert complaint in caplog.messages[-1]
    assert "secret" not in caplog.text
    assert (tmp_path / "ended").exists()


def test_a_hanging_program_is_killed_with_its_children(service, tmp_path, caplog):
    child = tmp_path / "child"
    hooks = {"on_start": script('sleep 600 & echo $! > "$1"; wait', child), "timeout_seconds": 1}
    service.replay([event()], command=hooks)
    assert "killed after 1 s" in caplog.text
    eventually(lambda: has_died(child))


def test_stopping_kills_a_program_that_outstays_it(service, tmp_path, monkeypatch):
    monkeypatch.setattr(group, "CLOSE_SECONDS", 0.05)
    pid = tmp_path / "pid"
    hooks = {"on_start": script('echo $$ > "$1"; exec sleep 600', pid), "timeout_seconds": 600}
    with service.outputs(command=hooks) as outputs:
        outputs.send(event())
        eventually(lambda: pid.exists() and pid.read_text())
    eventually(lambda: has_died(pid))
