"""Imports run one way. CONTRIBUTING.md draws the layers."""

import ast
from pathlib import Path

import pytest

import facecue

ROOT = Path(facecue.__file__).parent
ORDER = ["model", "detect", "visits", "outputs", "service", "cli"]
ALLOWED = {layer: set(ORDER[:n]) for n, layer in enumerate(ORDER)}
for layer in ORDER[2:]:
    ALLOWED[layer].add("capture")
ALLOWED |= {"capture": set(), "opencv": {"detect", "model"}, "files": set()}
WORKSTATION = {"facecue_train", "joblib", "matplotlib", "onnxruntime", "scipy", "sklearn", "torch"}


def imports(path):
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{path} has a relative import"
            yield from ([*node.module.split("."), alias.name] for alias in node.names)


@pytest.mark.parametrize(
    "part", sorted(p.stem for p in ROOT.glob("[a-z]*") if p.suffix != ".typed")
)
def test_a_layer_imports_only_from_below(part):
    paths = [*ROOT.glob(f"{part}.py"), *ROOT.glob(f"{part}/**/*.py")]
    assert paths
    for path in paths:
        for top, *rest in imports(path):
            assert top not in WORKSTATION, f"{path} imports {top}"
            if top == "facecue" and rest:
                assert rest[0] in ALLOWED[part] | {part, "files"}, f"{path} imports {rest[0]}"
