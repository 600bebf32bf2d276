"""Builds a grader from a recipe, for classes or for numbers."""

import inspect
from typing import Any, Literal, overload

from sklearn.pipeline import Pipeline

from qsvd.datasets.labels import check_target
from qsvd.learn.estimators.plsda import PLSDA
from qsvd.learn.estimators.regression.kernel import KernelRegression
from qsvd.learn.estimators.regression.pls import PLS
from qsvd.learn.features.mean_color import MeanColor
from qsvd.learn.pipeline.estimator import ImageEstimator
from qsvd.learn.pipeline.model_fitting import get_steps
from qsvd.learn.preprocessing.calibration import ColorCalibration
from qsvd.learn.recipes.definitions import CLASSIFICATION_ONLY_RECIPES, RECIPES
from qsvd.learn.tasks.anomaly_detection.estimator import AnomalyGrader
from qsvd.learn.tasks.classification.estimator import Grader
from qsvd.learn.tasks.defect_detection.estimator import LocalGrader
from qsvd.learn.tasks.regression.estimator import NumberGrader

# Recipe parameters that are rejected because they would have no effect: _SELECTOR_PARAMS if
# ``select`` is given, and _CLASSIFIER_PARAMS if target="number".
_SELECTOR_PARAMS = ("per_pair", "threshold")
_THRESHOLD_PARAMS = ("good", "catch", "false_positive_rate")  # Every recipe has these.
_CLASSIFIER_PARAMS = (*_SELECTOR_PARAMS, *_THRESHOLD_PARAMS, "hidden")

AnyGrader = Grader | NumberGrader | AnomalyGrader


@overload
def make_grader(
    recipe: Literal["anomaly"], *, target: Literal["class"] = ..., **params: Any
) -> AnomalyGrader: ...


@overload
def make_grader(
    recipe: Literal["local"], *, target: Literal["class"] = ..., **params: Any
) -> LocalGrader: ...
@overload
def make_grader(recipe: str = ..., *, target: Literal["class"] = ..., **params: Any) -> Grader: ...
@overload
def make_grader(recipe: str = ..., *, target: Literal["number"], **params: Any) -> NumberGrader: ...
@overload
def make_grader(recipe: str = ..., *, target: str, **params: Any) -> AnyGrader: ...
def make_grader(
    recipe: str = "default",
    *,
    target: str = "class",
    select: int | None = None,
    calibration: ColorCalibration | None = None,
    foreground: bool = False,
    scale: float = 1.0,
    white: int | None = None,
    n_jobs: int | None = None,
    **params: Any,
) -> AnyGrader:
    """Build an untrained grader.

    Parameters
    ----------
    recipe : str
        "default", "valous", "local", "anomaly", "glcm", "pixels", "mia", "fourier" or "wavelet".
    target : {"class", "number"}
        Whether the labels are classes, or else measurements or ordered grades.
    select : int, optional
        Use only this many features, which are selected in training.
    calibration, foreground, scale, white
        The preprocessing of each image, as in `Grader`. It is saved with the model.
    n_jobs : int, optional
        The number of images that are processed in parallel. By default one for each core, or the
        number in an enclosing `joblib.parallel_config` block.
    **params
        The recipe's own parameters, such as ``tile`` for "valous"; and ``good``, ``catch`` and
        ``false_positive_rate``, as in `Grader`.

    Returns
    -------
    Grader, NumberGrader, LocalGrader or AnomalyGrader

    Examples
    --------
    >>> noise = np.random.default_rng(0).random((12, 16, 16))
    >>> images, labels = [*noise[:6] / 3, *noise[6:]], ["dull"] * 6 + ["bright"] * 6
    >>> (grade,) = make_grader(levels=2).fit(images, labels).grade(images[:1])
    >>> grade.label, grade.unfamiliar
    ('dull', False)
    """
    grader = build_recipe(recipe, params, n_jobs, target, select)
    grader.set_params(calibration=calibration, foreground=foreground, scale=scale, white=white)
    return grader


def build_recipe(
    recipe: str,
    params: dict[str, Any],
    n_jobs: int | None,
    target: str = "class",
    select: int | None = None,
) -> AnyGrader:
    """Build a grader as `make_grader` does, with the recipe's ``params`` in a dictionary."""
    check_target(target)
    _check_params(recipe, params, target, select)
    shared = {name: params[name] for name in _THRESHOLD_PARAMS if name in params}
    grader = RECIPES[recipe](**{name: params[name] for name in params.keys() - shared.keys()})
    grader.set_params(select=select, features__n_jobs=n_jobs, **shared)
    model = grader.model
    if target == "number":
        regressor = PLS(**model.get_params()) if isinstance(model, PLSDA) else KernelRegression()
        return NumberGrader(grader.features, regressor, grader.degradations, select=select)
    if select is not None and isinstance(model, Pipeline):
        model.steps = [pair for pair in model.steps if not hasattr(pair[1], "get_support")]
    return grader


def build_mean_color_grader(n_jobs: int | None, target: str) -> AnyGrader:
    """Return the default recipe's model on mean colour alone, as a baseline for comparisons."""
    grader = build_recipe("default", {"degradations": ()}, n_jobs, target)
    grader.features = MeanColor(n_jobs)
    return grader


def get_recipe_defaults(recipe: str) -> dict[str, Any]:
    """Return the parameters of a recipe, with their default values."""
    if recipe not in RECIPES:
        raise ValueError(f"There is no recipe {recipe!r}. Choose from {', '.join(RECIPES)}.")
    parameters = inspect.signature(RECIPES[recipe]).parameters
    return {name: parameter.default for name, parameter in parameters.items()}


def list_recipes(target: str) -> list[str]:
    """Return the names of the recipes that support this target."""
    excluded = () if target == "class" else CLASSIFICATION_ONLY_RECIPES
    return [name for name in RECIPES if name not in excluded]


def identify_recipe(grader: ImageEstimator[Any]) -> str | None:
    """Return the name of the recipe whose steps have the same types as ``grader``'s, or None."""

    def get_types(estimator: ImageEstimator[Any]) -> list[type]:
        return [type(estimator), type(estimator.features), *map(type, get_steps(estimator.model))]

    target, types = "number" if isinstance(grader, NumberGrader) else "class", get_types(grader)
    for name in list_recipes(target):
        if get_types(build_recipe(name, {}, None, target, grader.select)) == types:
            return name
    return None


def _check_params(recipe: str, params: dict[str, Any], target: str, select: int | None) -> None:
    known_names = [*get_recipe_defaults(recipe), *_THRESHOLD_PARAMS]
    if recipe not in list_recipes(target):
        raise ValueError(f"The recipe {recipe} grades classes. For numbers, use another recipe.")
    if unknown := sorted(params.keys() - known_names):
        others = " or ".join(other for other in RECIPES if unknown[0] in get_recipe_defaults(other))
        raise ValueError(
            f"The recipe {recipe} has no parameter {unknown[0]!r}. Use one of its own "
            f"({', '.join(known_names)})" + (f", or the recipe {others}." if others else ".")
        )
    for is_set, option, names in (
        (target == "number", "the target number", _CLASSIFIER_PARAMS),
        (select is not None, "select", _SELECTOR_PARAMS),
    ):
        if is_set and (unused := sorted(params.keys() & names)):
            raise ValueError(f"The parameter {unused[0]} has no effect with {option}. Omit one.")
