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

_Solution = tuple[Floats, Floats]  # Weights (terms, targets) and biases (targets,).


@dataclass(frozen=True)
class _Loss:
    value_and_gradient: Callable[[Floats, Bools], tuple[Floats, Floats]]  # At the given margins.
    make_estimator: Callable[..., Any]  # The scikit-learn estimator that minimises this loss.
    bias_penalty: float = 0.0  # 1 if that estimator regularises the bias, so that L-BFGS agrees.


def _squared_hinge(margins: Floats, y: Bools) -> tuple[Floats, Floats]:
    sign = 2.0 * y - 1
    slack = np.maximum(1 - sign * margins, 0)
    return slack**2, -2 * sign * slack


def _squared_error(margins: Floats, y: Bools) -> tuple[Floats, Floats]:
    error = margins - (2.0 * y - 1)
    return error**2, 2 * error


def _binary_log_loss(margins: Floats, y: Bools) -> tuple[Floats, Floats]:
    return np.logaddexp(0, margins) - y * margins, scipy.special.expit(margins) - y


def _cross_entropy(margins: Floats, y: Bools) -> tuple[Floats, Floats]:
    log_p = log_softmax(margins)
    return -log_p * y, np.exp(log_p) - y


def _linear_svc(c: float, **options: int) -> Any:
    from sklearn.svm import LinearSVC

    return LinearSVC(C=c, dual=True, tol=1e-2, **options)


def _logistic_regression(c: float, **options: int) -> Any:
    from sklearn.linear_model import LogisticRegression

    return LogisticRegression(C=c, solver="newton-cg", tol=1e-5, **options)


def _ridge_classifier(c: float, **options: int) -> Any:
    from sklearn.linear_model import RidgeClassifier

    return RidgeClassifier(alpha=1 / (2 * c), solver="lsqr", **options)


_HINGE = _Loss(_squared_hinge, _linear_svc, bias_penalty=1.0)
_LOGISTIC = _Loss(_binary_log_loss, _logistic_regression)
_SOFTMAX = _Loss(_cross_entropy, _logistic_regression)


def fit_svm(data: TrainingSet, c: float) -> Linear:
    """Fit a linear SVM with the squared hinge loss, each class against the rest."""
    return _to_linear(data, *_minimise(data, _HINGE, c))


def fit_llsf(data: TrainingSet, c: float) -> Linear:
    """Fit Yang and Chute's (1994) linear least squares to class indicators, with an L2 penalty."""
    return _to_linear(data, *_minimise(data, _Loss(_squared_error, _ridge_classifier), c))


def fit_logistic(data: TrainingSet, c: float) -> Linear:
    """Fit softmax regression for three or more exclusive classes, otherwise binary models."""
    _, n_answers = data.mode.score_shape(len(data.docs))
    if n_answers > 2:
        return _to_linear(data, *_minimise(data, _SOFTMAX, c))
    return _to_linear(data, *_minimise(data, _LOGISTIC, c), mirror=0)


def fit_nbsvm(data: TrainingSet, alpha: float, c: float, interpolation: float) -> Linear:
    """Fit an SVM on log-count ratios, interpolated with Naive Bayes (Wang and Manning, 2012)."""
    sums, term_totals = data.class_sums()
    inside = sums[:, _target_columns(data)].toarray() + alpha
    outside = term_totals[:, None] - inside + 2 * alpha
    ratios = np.log(inside / inside.sum(axis=0)) - np.log(outside / outside.sum(axis=0))
    weights, bias = _minimise(data, _HINGE, c, ratios)
    weights = interpolation * weights + (1 - interpolation) * np.abs(weights).mean(axis=0)
    return _to_linear(data, weights * ratios, interpolation * bias)


def _target_columns(data: TrainingSet) -> slice:
    """Return the classes to fit weights for: all, or only the second of two exclusive classes."""
    return slice(1 if len(data.docs) == 2 and not data.mode.multilabel else 0, None)


def _to_linear(data: TrainingSet, weights: Floats, bias: Floats, mirror: float = -1) -> Linear:
    """Build the scorer. Of two exclusive classes, the first scores `mirror` times the second."""
    if len(bias) < len(data.docs):
        weights, bias = weights * [mirror, 1], bias * [mirror, 1]
    return Linear.dense(weights.astype(np.float32), bias)


def _minimise(data: TrainingSet, loss: _Loss, c: float, scales: Floats | None = None) -> _Solution:
    """Solve in one task or over the cluster. `scales` (terms, targets) multiplies term values."""
    solve = _solve_lbfgs if data.across_cluster else _solve_sklearn
    return solve(data, loss, c, scales)


def _solve_sklearn(data: TrainingSet, loss: _Loss, c: float, scales: Floats | None) -> _Solution:
    from sklearn.exceptions import ConvergenceWarning

    x, y = data.collected.x, data.collected.y[:, _target_columns(data)]
    weights, biases = [], []
    for index, target in enumerate([y.argmax(axis=1)] if loss is _SOFTMAX else y.T):
        scaled = x if scales is None else with_values(x, x.data * scales[x.indices, index])
        estimator = loss.make_estimator(c, max_iter=data.max_iter, random_state=data.seed)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)
            estimator.fit(scaled, target)
        data.converged &= bool(np.max(estimator.n_iter_) < data.max_iter)
        weights.append(estimator.coef_)
        biases.append(estimator.intercept_)
    return np.vstack(weights).T, np.hstack(biases)


def _solve_lbfgs(data: TrainingSet, loss: _Loss, c: float, scales: Floats | None) -> _Solution:
    from scipy.optimize import minimize

    targets, scale = _target_columns(data), 1.0 if scales is None else scales
    shape = data.n_terms + 1, len(data.docs[targets])  # The last row holds the biases.

    def objective(params: Floats) -> tuple[float, Floats]:
        weights, bias = params.reshape(shape)[:-1], params.reshape(shape)[-1]
        sums = data.aggregate(
            partial(_batch_loss, loss, targets), Linear.dense(weights * scale, bias)
        )
        penalised = np.append(weights, loss.bias_penalty * bias)
        gradient = np.append(sums.by_term * scale, sums.totals[1:])
        return c * sums.totals[0] + penalised @ penalised / 2, c * gradient + penalised

    # Each evaluation is a Spark job, and the last digits of the loss change no prediction.
    options = {"maxiter": data.max_iter, "maxcor": 6, "ftol": 1e-7}
    start = np.zeros(shape).ravel()
    result = minimize(objective, start, jac=True, method="L-BFGS-B", options=options)
    data.converged &= bool(result.success)
    return result.x.reshape(shape)[:-1], result.x.reshape(shape)[-1]


def _batch_loss(loss: _Loss, targets: slice, model: Linear, batch: TrainingBatch) -> StepSums:
    """Return the loss followed by the biases' gradient, and by term the weights' gradient."""
    margins = batch.x @ model.weights + model.bias
    values, gradient = loss.value_and_gradient(margins, batch.y[:, targets])
    return StepSums(np.append(values.sum(), gradient.sum(axis=0)), batch.x.T @ gradient)
