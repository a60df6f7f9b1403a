"""scikit-learn's SVMs, run by the device's kernel, which is many times faster than libsvm."""

from collections.abc import Callable

import numpy as np
from sklearn.svm import SVC

from facecue.detect.rbf import Machines
from facecue_train.mixture import export_svm


def svm_margins(svm: SVC) -> Callable[[np.ndarray], np.ndarray]:
    """A stand-in for `svm.decision_function`, for contiguous float32 patterns."""
    machines = Machines([export_svm(svm)])
    return lambda patterns: machines.sums(patterns)[:, 0]
