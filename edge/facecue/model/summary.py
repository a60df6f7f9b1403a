"""A model in numbers, and in words."""

from collections.abc import Iterator
from typing import Any

from facecue.model.parts import Look, Model


def summarise(model: Model) -> dict[str, Any]:
    mixture = model.mixture and {
        "first_layer_vectors": [len(expert.vectors) for expert in model.mixture.experts],
        "second_layer_vectors": len(model.mixture.arbiter.vectors),
    }
    return {
        "cascade": {"ferns": len(model.cascade.leaves), "stages": len(model.cascade.stage_ends)},
        "looks": [_look(look) for look in model.looks],
        "mixture": mixture,
        "margin": model.margin,
        "landmarks": model.landmarks,
        "training": model.record,
    }


def _look(look: Look) -> dict[str, Any]:
    side = look.descriptor.side
    multiplies = sum(layer.weights.size for layer in look.descriptor.layers)
    for convolution in look.descriptor.convolutions:
        side = (side - len(convolution.filters)) // convolution.stride + 1
        multiplies += side * side * convolution.filters.size
    return {
        "descriptor": "learned" if look.descriptor.layers else "pixels",
        "crop": look.descriptor.side,
        "multiply_adds": multiplies,
        "length": look.descriptor.length,
        "eigenfaces": len(look.eigenfaces.components),
        "committee": [
            {"vectors": len(m.vectors), "radius": m.radius, "enlargement": m.enlargement}
            for m in look.committee
        ],
    }


def describe(summary: dict[str, Any]) -> Iterator[tuple[str, str]]:
    """Titles and lines for people."""
    yield "Cascade", "{ferns} ferns in {stages} stages".format(**summary["cascade"])
    for number, look in enumerate(summary["looks"], 1):
        cost = f", in {look['multiply_adds']:,} multiply-adds" if look["multiply_adds"] else ""
        yield (
            f"Look {number}",
            "{descriptor}: a {crop}x{crop} crop to {length} numbers".format(**look) + cost,
        )
        yield "  Eigenfaces", f"{look['eigenfaces']}, and the distance from their space"
        vectors = sum(member["vectors"] for member in look["committee"])
        yield "  Committee", f"{len(look['committee'])} members, {vectors} support vectors"
    if mixture := summary["mixture"]:
        first, second = mixture["first_layer_vectors"], mixture["second_layer_vectors"]
        yield "Mixture", f"{len(first)} + 1 SVMs, {sum(first)} + {second} support vectors"
    else:
        yield "Mixture", "none: the committee gives the score"
    yield "Margin", f"{summary['margin']:.3g} of a box on each side, for classify"
    facts = [
        f"{name} {value!r}"
        for name, value in summary["training"].items()
        if isinstance(value, int | str)
    ]
    yield "Training", ", ".join(facts) or "no record"
