import io
import json
import zipfile
from dataclasses import replace

import numpy as np
import pytest

from facecue import Detector, ModelError
from facecue.model.file import MAX_BYTES, SHIPPED, load_model, model_path, read_model, write_model
from facecue.model.parts import Cascade, Layer, Mixture


def encoded(model):
    buffer = io.BytesIO()
    write_model(model, buffer)
    return buffer.getvalue()


def arrays(name="default"):
    with np.load(model_path(name), allow_pickle=False) as file:
        return dict(file)


def read_arrays(contents):
    buffer = io.BytesIO()
    np.savez(buffer, **contents)
    return read_model(buffer)


@pytest.mark.parametrize("name", SHIPPED)
def test_shipped_models_are_small_float32_and_round_trip(name):
    assert model_path(name).stat().st_size <= 1_000_000
    with np.load(io.BytesIO(encoded(load_model(name)))) as copy:
        again, original = dict(copy), arrays(name)
    assert json.loads(again.pop("header").tobytes()) == json.loads(original.pop("header").tobytes())
    np.testing.assert_equal(again, original)
    assert {a.dtype.name for a in arrays(name).values() if a.dtype.kind == "f"} == {"float32"}


@pytest.mark.parametrize(
    ("damage", "reason"),
    [
        (lambda data: b"", "not a facecue model"),
        (lambda data: b"<opencv_storage>", "not a facecue model"),
        (lambda data: data[: len(data) // 2], "damaged or cut short"),
        (lambda data: data[:30_000] + b"\xaa" * 512 + data[30_512:], "damaged or cut short"),
        (lambda data: data + bytes(MAX_BYTES), "over the limit"),
    ],
)
def test_bad_files_are_refused_by_name_and_reason(tmp_path, damage, reason):
    path = tmp_path / "bad.npz"
    path.write_bytes(damage(model_path("default").read_bytes()))
    with pytest.raises(ModelError, match=f"bad.npz.*{reason}"):
        Detector(path)


def test_a_misspelt_name_lists_the_shipped_models():
    with pytest.raises(ModelError, match="default and classic"):
        Detector("clasic")


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"facecue_format": np.int32(2)}, "format 2.*upgrade"),
        ({"facecue_format": np.array("1")}, "not a facecue model"),
        ({"header": np.frombuffer(b'{"cascade": 1}', np.uint8)}, "header is damaged"),
        (
            {"header": np.frombuffer(b'{"record": {"a": ' + b"[" * 99_999, np.uint8)},
            "header is damaged",
        ),
        ({"cascade.leaves": np.array([print], object)}, "pickle"),
        ({"cascade.stage_ends": np.int32([9999])}, "cascade"),
    ],
)
def test_odd_contents_are_refused(change, reason):
    with pytest.raises(ModelError, match=reason):
        read_arrays(arrays() | change)


def test_a_foreign_npz_is_refused():
    with pytest.raises(ModelError, match="not a facecue model"):
        read_arrays({"weights": np.ones(3)})


def test_a_file_that_unpacks_past_the_limit_is_refused():
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("facecue_format.npy", bytes(MAX_BYTES + 1))
    with pytest.raises(ModelError, match="over the limit"):
        read_model(buffer)


def test_a_member_that_accepts_everything_is_refused():
    model = load_model("classic")
    (look,) = model.looks
    greedy = replace(look, committee=(replace(look.committee[0], enlargement=1.4),))
    with pytest.raises(ModelError, match="accepts everything"):
        read_model(io.BytesIO(encoded(replace(model, looks=(greedy,)))))


def ferns(model, count, leaf=1):
    cascade = Cascade(
        np.zeros((count, 4, 2), np.int16),
        np.zeros((count, 4), np.uint8),
        np.full((count, 16), leaf, np.int8),
        np.int32([count]),
        np.int32([0]),
    )
    return replace(model, cascade=cascade)


def members(model, count):
    look = model.looks[-1]
    return replace(model, looks=(replace(look, committee=look.committee[:1] * count),))


def experts(model, count):
    arbiter = replace(model.mixture.arbiter, coefficients=np.ones(1, np.float32))
    arbiter = replace(arbiter, vectors=np.ones((1, count), np.float32))
    return replace(model, mixture=Mixture(model.mixture.experts[:1] * count, arbiter))


def layers(model, count):
    look = model.looks[-1]
    (last,) = look.descriptor.layers
    same = Layer(np.eye(len(last.weights), dtype="f4"), np.zeros(len(last.weights), "f4"))
    descriptor = replace(look.descriptor, layers=(*[same] * (count - 1), last))
    return replace(model, looks=(replace(look, descriptor=descriptor),))


@pytest.mark.parametrize(
    ("grown", "limit", "name"),
    [
        (ferns, 4096, "ferns"),
        (lambda model, count: ferns(model, count, 100), 100, "largest score"),
        (lambda model, count: replace(model, looks=model.looks[-1:] * count), 4, "looks"),
        (layers, 16, "layers"),
        (members, 64, "members"),
        (experts, 64, "SVMs"),
    ],
)
def test_a_model_runs_at_each_limit_and_is_refused_past_it(grown, limit, name, astronaut):
    model = load_model("default")
    detector = Detector(read_model(io.BytesIO(encoded(grown(model, limit)))), threshold=0)
    assert detector.detect(astronaut[:220, 120:330])
    with pytest.raises(ModelError, match=name):
        read_model(io.BytesIO(encoded(grown(model, limit + 1))))


def test_too_many_arrays_are_refused():
    with pytest.raises(ModelError, match="1000 arrays"):
        read_arrays(arrays() | {str(n): np.zeros(1) for n in range(1000)})


def mutate_array(array, rng):
    changed = array.copy()
    extreme = rng.choice(
        [np.nan, np.inf, 1e30, 9e5, 0] if array.dtype.kind == "f" else [-1, 127, 2304, 32767]
    )
    changed.flat[rng.integers(array.size)] = np.array(extreme).astype(array.dtype)
    flat = np.atleast_1d(array)
    choices = [
        changed,
        changed,
        flat[1:],
        flat[..., 1:],
        flat[:0],
        flat[None],
        flat.T,
        flat.astype(float),
    ]
    return choices[rng.integers(len(choices))]


def mutate_header(node, rng):
    keys = [key for key in node if key != "record"] if isinstance(node, dict) else range(len(node))
    key = keys[rng.integers(len(keys))]
    if isinstance(node[key], dict | list) and node[key] and rng.random() < 0.9:
        mutate_header(node[key], rng)
    else:
        values = [0, 1, -1, 3, 64, 0.5, 1e-9, 9e5, 2**70, None, [], "cascade.leaves"]
        node[key] = values[rng.integers(len(values))]


@pytest.mark.parametrize("name", SHIPPED)
def test_a_mutated_model_is_refused_or_runs(name, astronaut):
    """CI repeats this with Numba's bounds checks on."""
    rng, original, ran = np.random.default_rng(0), arrays(name), 0
    for _ in range(250):
        contents = dict(original)
        if rng.random() < 0.5:
            key = rng.choice(list(contents))
            contents[key] = mutate_array(contents[key], rng)
        else:
            header = json.loads(contents["header"].tobytes())
            mutate_header(header, rng)
            contents["header"] = np.frombuffer(json.dumps(header).encode(), np.uint8)
        try:
            detector = Detector(read_arrays(contents), threshold=0)
        except ModelError:
            continue
        ran += 1
        assert all(0 <= face.score <= 1 for face in detector.detect(astronaut[:220, 120:330]))
    assert 10 < ran < 200
