"""The report: one HTML file that holds its own pictures, and has no script."""

import base64
import io
from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib import rc_context
from matplotlib.figure import Figure
from matplotlib.ticker import FormatStrFormatter

from facecue.files import atomic_write
from facecue.model.summary import describe, summarise
from facecue_train.evaluation.judging import FALSE_PER_IMAGE
from facecue_train.evaluation.results import Results

_CURVES = (
    ("model", "The model", "#1463b8", "-"),
    ("no_evidence", "Without the cascade's score", "#c25a00", "--"),
    ("cascade", "The cascade alone", "#666666", ":"),
)


def headlines(results: Results) -> list[tuple[str, str]]:
    """The main figures, each with its meaning."""
    figures, at = results.figures(), f"at the threshold of {results.threshold:g}"
    lines = [
        ("{:.1f}%", "recall", f"recall at {FALSE_PER_IMAGE} false detections an image"),
        ("{:.1f}%", "recall_without_cascade_score", "the same, without the cascade's score"),
        ("{:.1f}%", "recall_of_cascade_alone", "the same, for the cascade alone"),
        ("{:.1f}%", "threshold_recall", f"recall {at}"),
        ("{:.3f}", "threshold_false_per_image", f"false detections an image {at}"),
        ("{:.2f}", "median_overlap", "median overlap with the labelled box"),
    ]
    return [
        (form.format(figures[key]), title) for form, key, title in lines if figures[key] is not None
    ]


def _address(kind: str, data: bytes) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(data).decode()}"


def _picture(pixels: np.ndarray) -> str:
    """Anything but bytes is stretched from black to white."""
    if pixels.dtype != np.uint8:
        pixels = cv2.normalize(pixels, None, 0, 255, cv2.NORM_MINMAX, cv2.CV_8U)
    return _address("png", cv2.imencode(".png", pixels)[1].tobytes())


def _chart(results: Results) -> str:
    figures, figure = results.figures(), Figure((8, 3.8), layout="constrained")
    axes = figure.subplots()
    rates = np.geomspace(min(max(1 / figures["images"], 0.001), 0.01), 3, 300)
    for scoring, label, colour, style in _CURVES:
        curve = results.curve(scoring)
        axes.plot(
            rates, [curve.recall(rate) or 0 for rate in rates], style, color=colour, label=label
        )
    point = max(figures["threshold_false_per_image"], rates[0]), figures["threshold_recall"]
    label = f"Threshold {results.threshold:g}"
    axes.plot(*point, "o", color=_CURVES[0][2], label=label, clip_on=False)
    axes.set(xscale="log", xlabel="False detections an image", ylabel="Recall (%)")
    axes.set(xlim=rates[[0, -1]], ylim=(max(axes.get_ylim()[0], 0), 100.5))
    axes.xaxis.set_major_formatter(FormatStrFormatter("%g"))
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(color="#e4e4e4")
    axes.legend(loc="lower right")
    buffer = io.BytesIO()
    with rc_context({"svg.hashsalt": "facecue"}):
        figure.savefig(buffer, format="svg", metadata={"Date": None})
    return _address("svg+xml", buffer.getvalue())


def write_report(
    path: Path,
    results: Results,
    model_name: str,
    data_names: Sequence[str],
    problems: Sequence[str],
) -> None:
    loader, figures = PackageLoader(__package__, "."), results.figures()
    pages = Environment(loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True)
    pages.filters.update(picture=_picture, basename=lambda name: Path(name).name)
    page = pages.get_template("report.html").render(
        figures,
        results=results,
        model_name=model_name,
        data_names=data_names,
        problems=problems,
        headlines=headlines(results),
        chart=_chart(results) if figures["faces"] else None,
        parts=describe(summarise(results.model)),
    )
    with atomic_write(path) as file:
        file.write(page.encode(errors="replace"))  # A file's name need not be Unicode.
