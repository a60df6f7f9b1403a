"""A kill in the middle of each kind of write costs nothing that had been written."""

import fcntl
import json
import os
import select
import signal
import subprocess
import sys

import pytest

from facecue.capture.jpeg import jpeg
from tests.capture.clips import photo, write_clip
from tests.outputs.kit import REPOSITORY, Service, event, eventually, shot
from tests.service.running import WATCH

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's limits and pipes")

FIRST, BETTER = (jpeg(shot(grey, noise=40).image) for grey in (50, 150))
OUTPUTS = "from tests.outputs.kit import Service, event, shot\n"

# The kernel ends the process once a file is half a picture long.
KILL_HALFWAY = f"""
import resource, signal
signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
resource.setrlimit(resource.RLIMIT_FSIZE, ({len(FIRST) // 2},) * 2)
"""


def kill_before(call, suffix, nth=1):
    """Code that kills its process just before the nth such call on a file with this suffix."""
    return f"""
import itertools, os, signal, sys
calls = itertools.count(1)
def hook(name, arguments):
    if name == {call!r} and any(str(each).endswith({suffix!r}) for each in arguments):
        if next(calls) == {nth}:
            os.kill(os.getpid(), signal.SIGKILL)
sys.addaudithook(hook)
"""


def python(code, *arguments):
    return [sys.executable, "-B", "-c", code, *arguments]


def run_until_killed(code, *arguments, stdout=None):
    status = subprocess.call(python(code, *arguments), cwd=REPOSITORY, stdout=stdout)
    assert -status in (signal.SIGKILL, signal.SIGXFSZ)


def pictures(folder):
    """The bytes of each file by its visit. Any other file goes by its name."""
    return {path.stem.rpartition("_")[2]: path.read_bytes() for path in folder.iterdir()}


def save_visits(table, visits):
    starts = [event(visit=visit, picture=shot(50, noise=40)) for visit in visits]
    assert not Service().replay(starts, snapshots=table).failed


@pytest.mark.parametrize("visit", ["new", "open"], ids=["written", "replaced"])
@pytest.mark.parametrize(
    ("kill", "took_effect"),
    [
        pytest.param(KILL_HALFWAY, False, id="halfway"),
        pytest.param(kill_before("os.rename", ".jpg"), False, id="before the rename"),
        pytest.param(kill_before("os.remove", ".partial"), True, id="after the rename"),
    ],
)
def test_a_kill_as_a_snapshot_is_saved(tmp_path, visit, kill, took_effect):
    table = {"directory": str(tmp_path)}
    save_visits(table, ["old"])
    run_until_killed(
        f"""{OUTPUTS}
from facecue.outputs.settings import SnapshotSettings
from facecue.outputs.snapshots import Snapshots
snapshots = Snapshots(SnapshotSettings(**{table}), "Door")
snapshots.handle(event(visit="open", picture=shot(50, noise=40)))
{kill}
snapshots.handle(event(visit={visit!r}, picture=shot(150, noise=40)))
"""
    )
    expected = {"old": FIRST, "open": FIRST} | ({visit: BETTER} if took_effect else {})
    left = pictures(tmp_path)
    assert {name: left[name] for name in left if not name.startswith(".")} == expected
    save_visits(table, ["next"])
    assert pictures(tmp_path) == expected | {"next": FIRST}


@pytest.mark.parametrize("cap", [{"max_megabytes": 2.5 * len(FIRST) / 1e6}, {"max_age_days": 1}])
def test_a_kill_while_pruning(tmp_path, cap):
    table = {"directory": str(tmp_path)}
    save_visits(table, "abcde")
    for seconds, visit in enumerate("abc"):
        os.utime(next(tmp_path.glob(f"*_{visit}.jpg")), (seconds, seconds))
    kill = kill_before("os.remove", ".jpg", nth=2)
    run_until_killed(f"{OUTPUTS}{kill}Service().replay([], snapshots={table | cap})")
    assert pictures(tmp_path) == dict.fromkeys("bcde", FIRST)
    save_visits(table | cap, [])
    assert pictures(tmp_path) == dict.fromkeys("de", FIRST)


def test_a_kill_while_a_line_waits_for_a_slow_reader():
    code = OUTPUTS + "Service().replay((event(visit=str(n)) for n in range(10**9)), stdout={})"
    reader, writer = os.pipe()
    fcntl.fcntl(writer, fcntl.F_SETPIPE_SZ, 16384)
    with subprocess.Popen(python(code), cwd=REPOSITORY, stdout=writer) as process:
        try:
            eventually(lambda: not select.select([], [writer], [], 0)[1])
        finally:
            process.kill()
            os.close(writer)
    with os.fdopen(reader, "rb") as pipe:
        *lines, rest = pipe.read().split(b"\n")
    assert lines
    assert [json.loads(line)["id"] for line in lines] == [str(n) for n in range(len(lines))]
    assert rest == b""


def test_the_whole_service_carries_on_after_a_kill(tmp_path):
    visit = [photo("hopper")] * 10 + [photo("hopper") * 0] * 10
    clip, folder = write_clip(tmp_path / "clip.avi", visit * 2), tmp_path / "snapshots"
    config = tmp_path / "facecue.toml"
    config.write_text(f"visits.hold_seconds = 0.3\nsnapshots.directory = '{folder}'")
    arguments = ["--config", config, "--source", clip]
    service = kill_before("os.rename", ".jpg", nth=2) + "import facecue.__main__"
    with (log := tmp_path / "events.jsonl").open("ab") as stdout:
        run_until_killed(service, "watch", *arguments, stdout=stdout)
        (partial,) = folder.glob(".*")
        saved = pictures(folder)
        del saved[partial.stem]
        printed = len(log.read_text().splitlines())
        subprocess.run([*WATCH, *arguments], stdout=stdout, check=True)
    events = [json.loads(line) for line in log.read_text().splitlines()]
    later = {each["id"] for each in events[printed:]}
    assert (len(saved), len(later)) == (1, 2)
    assert pictures(folder).keys() == saved.keys() | later
    assert pictures(folder).items() > saved.items()
