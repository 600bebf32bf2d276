"""Fits a scikit-learn estimator or pipeline to a `TrainingTable`.

scikit-learn's metadata routing needs each step to request its metadata. Here a step receives
whatever its ``fit`` has a parameter for, so that a user's pipeline works unchanged.
"""

import inspect
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn import config_context
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import get_routing_for_object
from sklearn.utils.validation import has_fit_parameter

from qsvd.learn.data.folds import Indices, make_inner_splits, make_regression_splits
from qsvd.learn.pipeline.feature_sets import TrainingTable

Validation = tuple[NDArray[Any], NDArray[Any]]  # A feature matrix and its targets, for tuning.

_WEIGHT_PARAMETERS = ("sample_weight", "weights")  # The names in scikit-learn and qsvd `fit`.


def fit_clone(
    model: Any,
    table: TrainingTable,
    floors: NDArray[Any] | None,
    validation: Validation | None = None,
) -> Any:
    """Return a fitted clone of ``model``.

    Each step receives ``groups``, ``originals`` (``table.is_original``) and the sample weights if
    its ``fit`` accepts them. Only the first step can receive the noise ``floors``, which are in the
    units of the raw features. Only the last step can receive ``validation``.
    """
    model = clone(model)
    steps = get_steps(model)
    metadata: dict[str, Any] = {"groups": table.groups, "originals": table.is_original}
    if np.ptp(table.weights):
        if not any(_accepts_parameter(steps[-1], name) for name in _WEIGHT_PARAMETERS):
            raise ValueError(
                f"{type(steps[-1]).__name__} takes no sample_weight. Give weights of only 0 and 1, "
                "or use another model."
            )
        metadata |= dict.fromkeys(_WEIGHT_PARAMETERS, table.weights)
    candidates = [metadata | {"floors": floors}, *[metadata] * (len(steps) - 1)]
    params = [
        {name: value for name, value in values.items() if _accepts_parameter(step, name)}
        for step, values in zip(steps, candidates, strict=True)
    ]
    with config_context(enable_metadata_routing=False):
        if validation is not None and has_fit_parameter(steps[-1], "validation"):
            matrix, targets = validation
            if len(steps) > 1:
                head = clone(Pipeline([(str(k), step) for k, step in enumerate(steps[:-1])]))
                matrix = _fit_steps(head, table, params[:-1]).transform(matrix)
            params[-1]["validation"] = matrix, targets
        return _fit_steps(model, table, params)


def cross_predict(
    model: Any, table: TrainingTable, fit: Callable[[TrainingTable], Any]
) -> tuple[Indices, NDArray[Any]]:
    """Return the indices of the tested, unaugmented rows, and their out-of-fold predictions.

    ``fit(training_table)`` returns the function that predicts; ``model`` only decides how the folds
    are stratified. Both results are empty if a fold has too few rows to train on.
    """
    tested, predictions = [], []
    try:
        splits = (
            make_regression_splits(table.targets, table.groups)
            if is_regressor(model)
            else make_inner_splits(table.targets, table.groups, 4)
        )
        for train, test in splits:
            tested.append(test[table.is_original[test]])
            predictions.append(fit(table.take(train))(table.feature_matrix[tested[-1]]))
        return np.concatenate(tested), np.concatenate(predictions)
    except ValueError:
        return np.empty(0, np.intp), table.targets[:0]


def get_held_out_predictions(
    fitted_model: Any, table: TrainingTable, floors: NDArray[Any] | None
) -> tuple[Indices, NDArray[Any]]:
    """Return (row indices, out-of-fold predictions), as `cross_predict` does.

    Reuse ``fitted_model.held_out_`` if the model already computed them during its fit.
    """
    return getattr(fitted_model, "held_out_", None) or cross_predict(
        fitted_model, table, lambda train: fit_clone(fitted_model, train, floors).predict
    )


def get_held_out_probabilities(
    fitted_model: Any, table: TrainingTable, floors: NDArray[Any] | None
) -> tuple[Indices, NDArray[Any]]:
    """As `get_held_out_predictions`, but return each row's probability of each class."""
    if hasattr(fitted_model, "held_out_probabilities_"):
        return fitted_model.held_out_[0], fitted_model.held_out_probabilities_
    return cross_predict(
        fitted_model, table, lambda train: fit_clone(fitted_model, train, floors).predict_proba
    )


def get_selected_names(fitted_model: Any, feature_names: list[str]) -> list[str] | None:
    """Return the features that a pipeline's last selector keeps, or None if it has no selector."""
    selected, names = None, np.array(feature_names, dtype=object)
    for step in get_steps(fitted_model)[:-1]:
        # If an earlier step changed the column count without naming its outputs, the names are
        # stale, so replace them with x0, x1, ...
        if len(names) != getattr(step, "n_features_in_", len(names)):
            names = np.array([f"x{k}" for k in range(step.n_features_in_)], dtype=object)
        if hasattr(step, "get_support"):
            names = names[step.get_support()]
            selected = names.tolist()
        elif hasattr(step, "get_feature_names_out"):
            has_names = hasattr(step, "feature_names_in_")
            names = step.get_feature_names_out(None if has_names else names)
    return selected


def get_steps(model: Any) -> list[Any]:
    """Return the steps of a possibly nested pipeline in order, without passthrough steps."""
    return [step for _, step in _iterate_steps(model)]


def _accepts_parameter(step: Any, name: str) -> bool:
    """Whether ``step.fit`` accepts the parameter ``name``, explicitly or through ``**params``.

    A hyperparameter search or an ensemble forwards ``**params`` to its splitter or estimators.
    """
    if has_fit_parameter(step, name):
        return True
    if not any(p.kind is p.VAR_KEYWORD for p in inspect.signature(step.fit).parameters.values()):
        return False
    if name == "groups":
        return bool(get_routing_for_object(getattr(step, "cv", None)).consumes("split", [name]))
    return name == "sample_weight" and (is_classifier(step) or is_regressor(step))


def _iterate_steps(model: Any, prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Yield each step with the prefix, such as ``"scale__"``, that addresses its parameters."""
    if isinstance(model, Pipeline):
        for name, step in model.steps:
            yield from _iterate_steps(step, f"{prefix}{name}__")
    elif model not in (None, "passthrough"):
        yield prefix, model


def _fit_steps(model: Any, table: TrainingTable, params: list[dict[str, Any]]) -> Any:
    fit_params = {
        prefix + name: value
        for (prefix, _), step_params in zip(_iterate_steps(model), params, strict=True)
        for name, value in step_params.items()
    }
    return model.fit(table.feature_matrix, table.targets, **fit_params)
