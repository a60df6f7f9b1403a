"""Meynet's tables 1 and 2 from our results, beside the published values, and the paper's claims."""

from collections.abc import Callable, Iterator, Sequence
from operator import gt, lt

from facecue_train.papers.markdown import Claim, claims_table, table
from facecue_train.papers.meynet import COMMON_REJECTION, METHODS, SINGLE, Outcome, Results

_SPLITS = [method for method in METHODS if method != SINGLE]
_NAMES = {"random": "Mixture, random", "k-means": "Mixture, k-means", SINGLE: "Single SVM"}
_PUBLISHED_RATES = {  # Of faces and of non-faces, for each SVM.
    "random": [
        "86.23 / 99.00",
        "84.91 / 99.00",
        "85.13 / 99.02",
        "84.64 / 99.13",
        "85.66 / 99.12",
        "93.60 / 98.14",
    ],
    "k-means": [
        "76.47 / 98.86",
        "82.32 / 97.68",
        "81.23 / 98.77",
        "77.12 / 99.12",
        "74.29 / 99.12",
        "95.37 / 96.43",
    ],
    SINGLE: ["92.8 / 99.52"],
}
_PUBLISHED_VECTORS = {"random": 1673, "k-means": 1420, SINGLE: 2504}
_PUBLISHED_EIGENFACES = 17
_LEAST_SPEED_UP = 3


def _rates(outcome: Outcome) -> list[str]:
    return [f"{100 * svm.faces:.2f} / {100 * svm.non_faces:.2f}" for svm in outcome.rates]


def _layers(results: Results, split: str) -> str:
    columns = [_rates(results.outcomes[split, dffs]) for dffs in (True, False)]
    names = [*(f"First layer, {n}" for n in range(1, len(columns[0]))), "Second layer"]
    return table(
        [f"{_NAMES[split]}: faces / non-faces, %", "With DFFS", "Without", "Meynet"],
        zip(names, *columns, _PUBLISHED_RATES[split], strict=True),
    )


def _comparison(results: Results) -> str:
    head = ["Method", "Faces / non-faces, %", "Meynet", f"Faces at {COMMON_REJECTION:.1%}, %"]
    rows = [
        [
            _NAMES[method] + ("" if dffs else ", no DFFS"),
            _rates(outcome)[-1],
            _PUBLISHED_RATES[method][-1] if dffs else "",
            f"{_at_common_rejection(outcome):.2f}",
            f"{sum(outcome.vectors):,}",
            f"{_PUBLISHED_VECTORS[method]:,}" if dffs else "",
            f"{outcome.training_seconds:.1f}",
        ]
        for (method, dffs), outcome in results.outcomes.items()
    ]
    return table([*head, "Support vectors", "Meynet", "Training, CPU s"], rows)


def _faces(outcome: Outcome) -> float:
    return 100 * outcome.rates[-1].faces


def _at_common_rejection(outcome: Outcome) -> float:
    return 100 * outcome.rates[-1].faces_at_common_rejection


def _total_error(outcome: Outcome) -> float:
    return 100 * outcome.rates[-1].total_error


def _claim(
    words: str,
    holds: Callable[[float, float], bool],
    pairs: Sequence[tuple[float, float]],
    form: str = ".2f",
) -> Claim:
    evidence = ", ".join(f"{ours - other:+{form}}" for ours, other in pairs)
    return Claim(words, [holds(*pair) for pair in pairs], evidence)


def claims(results: Results) -> Iterator[Claim]:
    """Each is tried on both splits, with DFFS and then without, unless its words say otherwise."""
    outcomes = results.outcomes
    rivals = [
        (outcomes[s, dffs], outcomes[SINGLE, dffs]) for dffs in (True, False) for s in _SPLITS
    ]
    mixtures = [mixture for mixture, _ in rivals]

    def against_single(value: Callable[[Outcome], float]) -> list[tuple[float, float]]:
        return [(value(mixture), value(single)) for mixture, single in rivals]

    factors = [single.training_seconds / mixture.training_seconds for mixture, single in rivals]
    yield Claim(
        f"The mixture trains much faster (our bar: {_LEAST_SPEED_UP} times)",
        [factor >= _LEAST_SPEED_UP for factor in factors],
        ", ".join(f"{factor:.1f}" for factor in factors) + " times",
    )
    yield _claim("It finds more faces than the single SVM", gt, against_single(_faces))
    yield _claim(
        f"... also when both reject {COMMON_REJECTION:.1%} of non-faces",
        gt,
        against_single(_at_common_rejection),
    )
    yield _claim("Its two error rates have a lower sum", lt, against_single(_total_error))
    yield _claim(
        "It has fewer support vectors", lt, against_single(lambda o: sum(o.vectors)), ",.0f"
    )
    yield _claim(
        "The second layer finds more faces than any first-layer SVM",
        gt,
        [(_faces(m), 100 * max(svm.faces for svm in m.rates[:-1])) for m in mixtures],
    )
    counts = [sum(mixture.vectors[:-1]) for mixture in mixtures]
    yield _claim(
        "A k-means first layer has fewer vectors than a random one",
        lt,
        list(zip(counts[1::2], counts[::2], strict=True)),
        ",.0f",
    )
    yield _claim(
        f"DFFS adds faces at {COMMON_REJECTION:.1%} (random, k-means, single SVM)",
        gt,
        [
            (_at_common_rejection(outcomes[m, True]), _at_common_rejection(outcomes[m, False]))
            for m in METHODS
        ],
    )


def report(results: Results) -> str:
    parts = [
        "# Meynet: the mixture of SVMs",
        f"{results.eigenfaces} eigenfaces keep 85% of the variance; "
        f"in the paper, {_PUBLISHED_EIGENFACES} do. Claims give differences, in points or vectors, "
        "for the random and the k-means split with DFFS, and then for both without.",
        *(_layers(results, split) for split in _SPLITS),
        _comparison(results),
        claims_table(claims(results)),
    ]
    return "\n\n".join(parts) + "\n"
