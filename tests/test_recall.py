"""The shipped models' accuracy must not drop. Each floor is a little under the measured figure."""

import pytest

from facecue.model.file import load_model
from facecue_train.datasets.photos import Problems
from facecue_train.datasets.sources import read_sources
from facecue_train.evaluation.results import evaluate


def figures(data, model, name):
    photos = read_sources([data / f"eval/{name}.json"], Problems())
    return evaluate(load_model(model), photos, 40, 0.5, Problems()).figures()


@pytest.mark.parametrize(
    ("model", "name", "floor"),
    [
        ("default", "fddb", 95),
        ("default", "wider", 92),
        ("default", "dim", 98),
        ("classic", "fddb", 82),
    ],
)
def test_recall(shared_data, model, name, floor):
    found = figures(shared_data, model, name)
    assert found["recall"] >= floor
    assert found["threshold_recall"] >= found["recall"] - 5


@pytest.mark.parametrize(("name", "ceiling"), [("rooms", 0.007), ("pets", 0.02)])
def test_false_detections(shared_data, name, ceiling):
    assert figures(shared_data, "default", name)["threshold_false_per_image"] <= ceiling
