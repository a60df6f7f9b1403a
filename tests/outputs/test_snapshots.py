import errno
import os
import shutil
import time

import pytest

from facecue.capture.jpeg import jpeg
from facecue.outputs.base import OutputError
from facecue.outputs.settings import SnapshotSettings
from facecue.outputs.snapshots import Snapshots, check_directory
from tests.outputs.kit import AWKWARD_NAMES, event, grey_of, long_visit, shot

PICTURE = shot(side=128, noise=90)
PICTURE_BYTES = len(jpeg(PICTURE.image))
DAY = 86400


def visits_in(folder):
    return sorted(int(path.stem.rpartition("-")[2]) for path in folder.glob("facecue_*.jpg"))


def starts(numbers):
    return [event(visit=f"abc-{number}", picture=PICTURE) for number in numbers]


@pytest.fixture
def disk(tmp_path, monkeypatch):
    """Makes writes fail once `tmp_path` holds more than `disk["bytes"]`."""
    size = {"bytes": float("inf")}

    def fsync(_):
        if sum(path.stat().st_size for path in tmp_path.iterdir()) > size["bytes"]:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(os, "fsync", fsync)
    return size


def test_a_long_visit_leaves_one_file_with_its_best_picture(service, tmp_path):
    service.replay(long_visit(), snapshots={"directory": str(tmp_path)})
    assert [grey_of(path.read_bytes()) for path in tmp_path.iterdir()] == [150]


@pytest.mark.parametrize("name", AWKWARD_NAMES)
def test_any_name_gives_a_file_in_the_folder_that_later_runs_own(service, tmp_path, name):
    table = {"directory": str(tmp_path), "max_megabytes": 1.5 * PICTURE_BYTES / 1e6}
    service.replay(starts([1]), name=name, snapshots=table)
    assert visits_in(tmp_path) == [1]
    service.replay(starts([2]), name="Renamed", snapshots=table)
    assert visits_in(tmp_path) == [2]


def test_the_quota_takes_only_our_oldest(service, tmp_path):
    theirs = [tmp_path / name for name in ("holiday.jpg", "facecue_notes.txt", ".mine.partial")]
    for path in theirs:
        path.write_bytes(bytes(10 * PICTURE_BYTES))
        os.utime(path, (0, 0))
    table = {"directory": str(tmp_path), "max_megabytes": 3.5 * PICTURE_BYTES / 1e6}
    service.replay(starts(range(8)), snapshots=table)
    assert visits_in(tmp_path) == [5, 6, 7]
    assert all(path.exists() for path in theirs)


def test_pictures_expire_while_nobody_visits(tmp_path):
    now = [time.time()]
    settings = SnapshotSettings(directory=str(tmp_path), max_age_days=2)
    snapshots = Snapshots(settings, "Door", clock=lambda: now[0])
    snapshots.handle(*starts([1]))
    now[0] += DAY
    snapshots.tick()
    assert visits_in(tmp_path) == [1]
    now[0] += 1.1 * DAY
    snapshots.tick()
    assert visits_in(tmp_path) == []


def test_a_clock_jump_in_a_visit_still_leaves_one_file(tmp_path):
    now = [time.time()]
    snapshots = Snapshots(SnapshotSettings(directory=str(tmp_path)), "Door", lambda: now[0])
    snapshots.handle(event("start"))
    now[0] += DAY / 2
    snapshots.handle(event("update", picture=shot(200)))
    assert [grey_of(path.read_bytes()) for path in tmp_path.iterdir()] == [200]


def test_a_full_disk_costs_our_oldest_and_leaves_no_partial_file(service, tmp_path, disk):
    disk["bytes"] = 4.5 * PICTURE_BYTES
    assert not service.replay(starts(range(10)), snapshots={"directory": str(tmp_path)}).failed
    assert visits_in(tmp_path) == [6, 7, 8, 9]
    assert len(list(tmp_path.iterdir())) == 4


def test_a_disk_that_stays_full_does_not_cost_every_picture(service, tmp_path, disk, capfd, caplog):
    table = {"directory": str(tmp_path)}
    service.replay(starts(range(10)), snapshots=table)
    disk["bytes"] = 0
    service.replay(starts(range(10, 30)), snapshots=table, stdout={})
    assert len(capfd.readouterr().out.splitlines()) == 20
    assert "No space left on device" in caplog.text
    assert visits_in(tmp_path) == list(range(2, 10))
    assert len(list(tmp_path.iterdir())) == 8


def test_what_a_power_cut_left_half_written_is_removed(service, tmp_path):
    (tmp_path / ".0123456789abcdef.partial").write_bytes(b"\xff\xd8")
    service.replay([], snapshots={"directory": str(tmp_path)})
    assert list(tmp_path.iterdir()) == []


def test_another_camera_may_tidy_the_folder_during_a_write(tmp_path, monkeypatch):
    door, yard = (Snapshots(SnapshotSettings(directory=str(tmp_path)), n) for n in ("Door", "Yard"))
    monkeypatch.setattr(os, "fsync", lambda _: yard.tick())
    door.handle(*starts([1]))
    assert visits_in(tmp_path) == [1]


def test_the_folder_may_be_deleted_at_any_time(tmp_path):
    snapshots = Snapshots(SnapshotSettings(directory=str(tmp_path)), "Door")
    shutil.rmtree(tmp_path)
    snapshots.tick()
    snapshots.handle(*starts([1]))
    assert visits_in(tmp_path) == [1]


def test_a_folder_that_cannot_be_made_is_refused_at_the_start(service):
    with pytest.raises(OutputError, match=r"cannot write snapshots in .*Not a directory"):
        service.outputs(snapshots={"directory": f"{__file__}/snapshots"})


def test_a_check_creates_nothing(tmp_path):
    assert check_directory(tmp_path / "not/yet") is None
    assert list(tmp_path.iterdir()) == []
