"""Linear classifiers that minimise |w|^2 / 2 + c * (the sum of a loss).

scikit-learn solves a problem that fits one task. L-BFGS over the cluster solves a larger one.
"""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import scipy

from textclf_spark.classifiers.linear import Linear
from textclf_spark.classifiers.training import StepSums, TrainingBatch, TrainingSet
from textclf_spark.core.arrays import Bools, Floats, log_softmax, with_values


@dataclass(frozen=True)
class _Loss:
    of: Callable[[Floats, Bools], tuple[Floats, Floats]]
    """Its values and slopes at some margins."""
    solver: Callable[..., Any]
    bias_penalty: float = 0.0
    """As the solver has it."""


def _squared_hinge(margins: Floats, y: Bools) -> tuple[Floats, Floats]:
    sign = 2.0 * y - 1
    short = np.maximum(1 - sign * margins, 0)
    return short**2, -2 * sign * short


def _squared_error(margins: Floats, y: Bools) -> tuple[Floats, Floats]:
    error = margins - (2.0 * y - 1)
    return error**2, 2 * error


def _logistic(margins: Floats, y: Bools) -> tuple[Floats, Floats]:
    return np.logaddexp(0, margins) - y * margins, scipy.special.expit(margins) - y


def _softmax(margins: Floats, y: Bools) -> tuple[Floats, Floats]:
    log_p = log_softmax(margins)
    return -log_p * y, np.exp(log_p) - y


def _liblinear(c: float, **common: int) -> Any:
    from sklearn.svm import LinearSVC

    return LinearSVC(C=c, dual=True, tol=1e-2, **common)


def _newton(c: float, **common: int) -> Any:
    from sklearn.linear_model import LogisticRegression

    return LogisticRegression(C=c, solver="newton-cg", tol=1e-5, **common)


def _ridge(c: float, **common: int) -> Any:
    from sklearn.linear_model import RidgeClassifier

    return RidgeClassifier(alpha=1 / (2 * c), solver="lsqr", **common)


_HINGE = _Loss(_squared_hinge, _liblinear, bias_penalty=1.0)
_SOFTMAX = _Loss(_softmax, _newton)


def svm(data: TrainingSet, c: float) -> Linear:
    return _linear(data, *_minimise(data, _HINGE, c))


def llsf(data: TrainingSet, c: float) -> Linear:
    """Yang and Chute's (1994) linear least squares fit to class indicators, with a ridge."""
    return _linear(data, *_minimise(data, _Loss(_squared_error, _ridge), c))


def logistic(data: TrainingSet, c: float) -> Linear:
    if not data.multilabel and len(data.docs) > 2:
        return _linear(data, *_minimise(data, _SOFTMAX, c))
    return _linear(data, *_minimise(data, _Loss(_logistic, _newton), c), first=0)


def nbsvm(data: TrainingSet, alpha: float, c: float, interpolation: float) -> Linear:
    """Wang and Manning (2012): an SVM on Naive Bayes's log ratios, drawn towards Naive Bayes."""
    sums, overall = data.class_sums()
    inside = sums[:, _targets(data)].toarray() + alpha
    outside = overall[:, None] - inside + 2 * alpha
    ratios = np.log(inside / inside.sum(axis=0)) - np.log(outside / outside.sum(axis=0))
    weights, bias = _minimise(data, _HINGE, c, ratios)
    weights = interpolation * weights + (1 - interpolation) * np.abs(weights).mean(axis=0)
    return _linear(data, weights * ratios, interpolation * bias)


def _targets(data: TrainingSet) -> slice:
    """The classes that need weights of their own: of two exclusive ones, only the second."""
    return slice(int(len(data.docs) == 2 and not data.multilabel), None)


def _linear(data: TrainingSet, weights: Floats, bias: Floats, first: float = -1) -> Linear:
    """`first` is the first of two classes' score, as a multiple of the second's."""
    if len(bias) < len(data.docs):
        weights, bias = weights * [first, 1], bias * [first, 1]
    return Linear.dense(weights.astype(np.float32), bias)


def _minimise(
    data: TrainingSet, loss: _Loss, c: float, scales: Floats | None = None
) -> tuple[Floats, Floats]:
    """Weights (terms, targets) and biases. `scales` multiplies the terms' values, by target."""
    return (_by_lbfgs if data.across_cluster else _by_solver)(data, loss, c, scales)


def _by_solver(
    data: TrainingSet, loss: _Loss, c: float, scales: Floats | None
) -> tuple[Floats, Floats]:
    from sklearn.exceptions import ConvergenceWarning

    x, y = data.whole.x, data.whole.y[:, _targets(data)]
    weights, biases = [], []
    for index, target in enumerate([y.argmax(axis=1)] if loss is _SOFTMAX else y.T):
        own = x if scales is None else with_values(x, x.data * scales[x.indices, index])
        solver = loss.solver(c, max_iter=data.iterations, random_state=data.seed)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)
            solver.fit(own, target)
        data.converged &= bool(np.max(solver.n_iter_) < data.iterations)
        weights.append(solver.coef_)
        biases.append(solver.intercept_)
    return np.vstack(weights).T, np.hstack(biases)


def _by_lbfgs(
    data: TrainingSet, loss: _Loss, c: float, scales: Floats | None
) -> tuple[Floats, Floats]:
    from scipy.optimize import minimize

    targets, scale = _targets(data), 1.0 if scales is None else scales
    shape, step = (data.terms + 1, len(data.docs[targets])), partial(_gradient, loss, targets)

    def objective(flat: Floats) -> tuple[float, Floats]:
        weights, bias = flat.reshape(shape)[:-1], flat.reshape(shape)[-1]
        sums = data.total(step, Linear.dense(weights * scale, bias))
        penalised = np.append(weights, loss.bias_penalty * bias)
        slope = np.append(sums.by_term * scale, sums.few[1:])
        return c * sums.few[0] + penalised @ penalised / 2, c * slope + penalised

    # Each evaluation is a Spark job, and the last digits of the loss change no prediction.
    options = {"maxiter": data.iterations, "maxcor": 6, "ftol": 1e-7}
    start = np.zeros(shape).ravel()
    found = minimize(objective, start, jac=True, method="L-BFGS-B", options=options)
    data.converged &= bool(found.success)
    return found.x.reshape(shape)[:-1], found.x.reshape(shape)[-1]


def _gradient(loss: _Loss, targets: slice, linear: Linear, batch: TrainingBatch) -> StepSums:
    values, slopes = loss.of(batch.x @ linear.weights + linear.bias, batch.y[:, targets])
    return StepSums(np.append(values.sum(), slopes.sum(axis=0)), batch.x.T @ slopes)
