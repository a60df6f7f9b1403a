import json
from itertools import accumulate

import numpy as np
import pytest
from click.testing import CliRunner

from facecue.cli.main import main
from facecue.detect.detector import Detector
from facecue.model.file import load_model
from facecue.service.bench import latency
from facecue.service.bench.board import read_board
from facecue.service.bench.paths import forced_paths


@pytest.fixture
def bench(monkeypatch):
    monkeypatch.setattr(latency, "PATTERN_RUNS", 3)
    monkeypatch.setattr(latency, "FRAME_RUNS", 3)

    def run(*arguments, budget_ms=1e6):
        monkeypatch.setattr(latency, "BUDGET_MS", budget_ms)
        return CliRunner().invoke(main, ["bench", *arguments])

    return run


@pytest.mark.parametrize("name", ["default", "classic"])
def test_any_patch_takes_the_forced_path(name):
    model = load_model(name)
    patches = np.random.default_rng(0).integers(0, 256, (20, 32, 32), np.uint8)
    patches[0] = 0
    members = len(model.looks[-1].committee)
    seen = {
        path: (len(forced.looks[-1].committee), set(Detector(forced).classify(patches) > 0))
        for path, forced in forced_paths(model).items()
    }
    assert seen == {
        "first_member_accepts": (2, {True}),
        "all_members_reject": (members, {False}),
        "through_the_mixture": (members + 1, {True}),
    }


def test_percentiles_leave_out_the_warm_up():
    seconds = [60] * latency.WARM_UP_RUNS + [0.001] * 98 + [0.005] * 2
    ticks = accumulate(step for each in seconds for step in (0, each))
    assert latency.time_calls(lambda: None, 100, ticks.__next__) == latency.Timing(1, 5, 100)


def test_the_json_report(bench):
    result = bench("--json")
    report = json.loads(result.stdout)
    assert (result.exit_code, report["passed"], report["faces_in_frame"]) == (0, True, 1)
    for timing in (*report["patterns"].values(), report["frame"]):
        assert 0 < timing["p50_ms"] <= timing["p99_ms"]


def test_it_fails_past_the_budget(bench):
    result = bench(budget_ms=0)
    assert result.exit_code == 1
    assert "Failed" in result.stdout


@pytest.mark.parametrize("arguments", [("--model", "absent.npz"), ("--threads", "-7")])
def test_bad_usage_is_named(bench, arguments):
    result = bench(*arguments)
    assert result.exit_code == 2
    assert arguments[1] in result.output


@pytest.mark.parametrize(
    ("answer", "throttling"),
    [
        ("throttled=0x0", []),
        ("throttled=0x50001", ["under-voltage", "throttled since boot"]),
        ("Cannot open device file", None),
    ],
)
def test_a_pi_is_described(tmp_path, monkeypatch, answer, throttling):
    for name, text in {
        "proc/device-tree/model": "Raspberry Pi 4 Model B Rev 1.4\0",
        "sys/class/thermal/thermal_zone0/temp": "61300\n",
        "vcgencmd": f"#!/bin/sh\necho {answer}\n",
    }.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    (tmp_path / "vcgencmd").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    board = read_board(tmp_path)
    assert (board.model, board.temperature_celsius) == ("Raspberry Pi 4 Model B Rev 1.4", 61.3)
    assert board.throttling == throttling
