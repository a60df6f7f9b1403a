"""Liu's tables 2 to 5 from our trials, beside the published values, and the paper's claims."""

from collections.abc import Iterator, Sequence
from statistics import mode

import numpy as np
from scipy.stats import sem

from facecue_train.papers.boundaries import FILES
from facecue_train.papers.classifiers import COMMITTEE, KERNEL_PCA, SVDD, SVM
from facecue_train.papers.liu import Protocol, Trials
from facecue_train.papers.markdown import Claim, claims_table, table

Variant = tuple[str, bool]
"""A method, and whether its threshold is tuned."""

_NAMES = {
    (SVM, False): "SVM",
    (SVDD, False): "SVDD",
    (KERNEL_PCA, True): "Kernel PCA",
    (COMMITTEE, True): "Committee",
    (SVM, True): "SVM, threshold tuned",
    (SVDD, True): "SVDD, enlarged",
    (COMMITTEE, False): "Committee, not enlarged",
}
_SVM, _SVDD, _KERNEL_PCA, _COMMITTEE, _TUNED_SVM, _ENLARGED_SVDD, _TIGHT_COMMITTEE = _NAMES
_PUBLISHED_LOSSES = {
    _SVM: "20.12, 18.24, 14.24",
    _SVDD: "C: 14.27",
    _KERNEL_PCA: "under the SVM's",
    _COMMITTEE: "the lowest",
}
_PUBLISHED_MILLISECONDS = 1.54  # The committee's slowest, for a pattern.


def column(draws: Sequence[Trials], variant: Variant, field: str = "loss") -> np.ndarray:
    """(draws, experiments) values of a `Trial` attribute."""
    return np.array([[getattr(trial, field) for trial in draw[variant]] for draw in draws])


def error_reduction(draws: Sequence[Trials], baseline: Variant) -> np.ndarray:
    """In each experiment, the share of the baseline's mean loss that the committee removes."""
    before, after = (column(draws, variant).mean(axis=0) for variant in (baseline, _COMMITTEE))
    with np.errstate(divide="ignore", invalid="ignore"):
        return (before - after) / before


def gain(words: str, worse: np.ndarray, better: np.ndarray) -> Claim:
    """Holds in each column whose mean paired gain is more than twice its standard error."""
    gains = 100 * (worse - better)
    means, errors = gains.mean(axis=0), sem(gains)
    evidence = ", ".join(f"{m:+.1f} ± {e:.1f}" for m, e in zip(means, errors, strict=True))
    return Claim(words, (means > 2 * errors).tolist(), f"gains {evidence}", bool(means.min() > 0))


def _list(values: np.ndarray, form: str) -> str:
    return ", ".join(format(value, form) for value in values)


def _loss_claims(draws: Sequence[Trials]) -> Iterator[Claim]:
    svm = column(draws, _SVM)
    yield gain("More non-faces help the SVM (A to B, B to C)", svm[:, :-1], svm[:, 1:])
    tuned = column(draws, _TUNED_SVM)
    yield gain("... also when its threshold is tuned", tuned[:, :-1], tuned[:, 1:])
    yield gain("The SVDD beats the SVM (A, B)", svm[:, :2], column(draws, _SVDD)[:, :2])
    for words, worse, better in [
        ("Kernel PCA beats the SVM", _SVM, _KERNEL_PCA),
        ("The committee beats the SVM", _SVM, _COMMITTEE),
        ("... also when the SVM's threshold is tuned", _TUNED_SVM, _COMMITTEE),
        ("The committee beats the SVDD", _SVDD, _COMMITTEE),
        ("... also when the SVDD is enlarged", _ENLARGED_SVDD, _COMMITTEE),
        ("The committee beats kernel PCA", _KERNEL_PCA, _COMMITTEE),
        ("Enlarging helps the committee", _TIGHT_COMMITTEE, _COMMITTEE),
    ]:
        yield gain(words, column(draws, worse), column(draws, better))


def _time_claims(draws: Sequence[Trials]) -> Iterator[Claim]:
    training, testing = (
        {variant: column(draws, variant, field).mean(axis=0) for variant in _PUBLISHED_LOSSES}
        for field in ("training_seconds", "seconds_a_pattern")
    )
    rivals = np.min([testing[variant] for variant in testing if variant != _SVDD], axis=0)
    for words, ratios in [
        ("The SVM trains longer with more non-faces", training[_SVM][1:] / training[_SVM][:-1]),
        ("The committee trains faster than the SVM", training[_SVM] / training[_COMMITTEE]),
        ("The SVDD trains faster than the committee", training[_COMMITTEE] / training[_SVDD]),
        ("The SVDD tests fastest", rivals / testing[_SVDD]),
    ]:
        yield Claim(words, (ratios > 1).tolist(), f"by factors of {_list(ratios, '.2f')}")
    milliseconds = 1000 * testing[_COMMITTEE]
    yield Claim(
        f"The committee tests in real time (Liu: 1.12 to {_PUBLISHED_MILLISECONDS} ms a pattern)",
        (milliseconds <= _PUBLISHED_MILLISECONDS).tolist(),
        f"{milliseconds.max():.3f} ms at most",
    )


def _losses(draws: Sequence[Trials], protocol: Protocol) -> str:
    def row(variant: Variant) -> list[str]:
        cells = [f"{c.mean():.1f} ± {c.std(ddof=1):.1f}" for c in 100 * column(draws, variant).T]
        return [_NAMES[variant], *cells, _PUBLISHED_LOSSES.get(variant, "")]

    heads = [f"{name}: {n:,} non-faces" for name, n in zip("ABC", protocol.non_faces, strict=True)]
    reductions = [
        [
            f"Error reduction ratio over {_NAMES[baseline]}",
            *(f"{100 * share:.1f}" for share in error_reduction(draws, baseline)),
            published,
        ]
        for baseline, published in [(_SVDD, "positive"), (_ENLARGED_SVDD, "")]
    ]
    return table(["Balanced loss, %", *heads, "Liu"], [*map(row, _NAMES), *reductions])


def _details(draws: Sequence[Trials]) -> str:
    columns = {
        "Validation loss, %": ("validation_loss", 100, ".1f"),
        "Faces accepted, %": ("faces_accepted", 100, ".1f"),
        "Non-faces rejected, %": ("non_faces_rejected", 100, ".1f"),
        "ROC area": ("area", 1, ".3f"),
        "Vectors": ("size", 1, ".0f"),
        "Members": ("members", 1, ".1f"),
    }

    def row(variant: Variant) -> list[str]:
        cells = [
            format(scale * column(draws, variant, field)[:, -1].mean(), form)
            for field, scale, form in columns.values()
        ]
        width, value = mode(draw[variant][-1].setting for draw in draws)
        return [_NAMES[variant], *cells, f"{width:g}, {value:g}"]

    return table(["Experiment C", *columns, "Commonest setting"], map(row, _NAMES))


def _times(draws: Sequence[Trials]) -> str:
    rows = [
        [
            _NAMES[variant],
            _list(1e3 * column(draws, variant, "training_seconds").mean(axis=0), ".1f"),
            _list(1e6 * column(draws, variant, "seconds_a_pattern").mean(axis=0), ".1f"),
        ]
        for variant in _PUBLISHED_LOSSES
    ]
    return table(["CPU time in A, B, C", "Training, ms", "Testing, µs a pattern"], rows)


def report(draws: Sequence[Trials], protocol: Protocol) -> str:
    parts = [
        "# Liu: the SVDD committee",
        f"Means over {len(draws)} draws. A loss's ± is its standard deviation. A gain is in points "
        "of loss, ± the standard error of the paired differences, and holds if over twice that.",
        _losses(draws, protocol),
        _details(draws),
        _times(draws),
        claims_table([*_loss_claims(draws), *_time_claims(draws)]),
        *(f"![Figure {n}]({name})" for n, name in enumerate(FILES, 2)),
    ]
    return "\n\n".join(parts) + "\n"
