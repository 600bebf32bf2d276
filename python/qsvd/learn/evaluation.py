"""The public entry points of cross-validation, and of scoring trained models."""

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal, TypeAlias, TypedDict, Unpack, overload

from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from qsvd.datasets import Dataset
from qsvd.images.sources import ImageLike
from qsvd.learn.data.sample_set import DefectMasks
from qsvd.learn.model_selection.arguments import configure_split, configure_test_set, make_dataset
from qsvd.learn.model_selection.cross_validation import evaluate_estimator
from qsvd.learn.model_selection.model_comparison import ModelComparison
from qsvd.learn.model_selection.results import BaseEvaluation
from qsvd.learn.model_selection.saved_models import score_estimators
from qsvd.learn.pipeline.estimator import ImageEstimator
from qsvd.learn.recipes.factory import make_grader
from qsvd.learn.tasks.anomaly_detection.estimator import AnomalyGrader
from qsvd.learn.tasks.anomaly_detection.evaluation import AnomalyEvaluation
from qsvd.learn.tasks.classification.estimator import Grader
from qsvd.learn.tasks.classification.evaluation import Evaluation
from qsvd.learn.tasks.defect_detection.estimator import LocalGrader
from qsvd.learn.tasks.defect_detection.evaluation import DefectEvaluation
from qsvd.learn.tasks.regression.estimator import NumberGrader
from qsvd.learn.tasks.regression.evaluation import NumberEvaluation

Data: TypeAlias = "Iterable[ImageLike] | Dataset | str | os.PathLike[str]"


class _Options(TypedDict, total=False):
    """The keyword parameters of `evaluate`, for its overloads."""

    groups: ArrayLike | None
    folds: Any
    holdout: bool
    held_out: ArrayLike | None
    test: Any
    defect_masks: "DefectMasks | None"


@overload
def evaluate(  # type: ignore[overload-overlap]
    grader: AnomalyGrader | Literal["anomaly"],
    X: Data,
    y: ArrayLike | None = ...,
    **options: Unpack[_Options],
) -> AnomalyEvaluation: ...
@overload
def evaluate(
    grader: LocalGrader | Literal["local"],
    X: Data,
    y: ArrayLike | None = ...,
    **options: Unpack[_Options],
) -> DefectEvaluation: ...
@overload
def evaluate(
    grader: Grader | str, X: Data, y: ArrayLike | None = ..., **options: Unpack[_Options]
) -> Evaluation: ...
@overload
def evaluate(
    grader: NumberGrader, X: Data, y: ArrayLike | None = ..., **options: Unpack[_Options]
) -> NumberEvaluation: ...
@overload
def evaluate(
    grader: ImageEstimator[Any], X: Data, y: ArrayLike | None = ..., **options: Unpack[_Options]
) -> BaseEvaluation: ...
def evaluate(
    grader: ImageEstimator[Any] | str,
    X: Data,
    y: ArrayLike | None = None,
    *,
    groups: ArrayLike | None = None,
    folds: Any = None,
    holdout: bool = False,
    held_out: ArrayLike | None = None,
    test: Any = None,
    defect_masks: "DefectMasks | None" = None,
) -> BaseEvaluation:
    """Cross-validate a grader. Every step is fitted on the training folds alone.

    Parameters
    ----------
    grader : Grader, NumberGrader, AnomalyGrader or str
        A grader, which is not modified, or the name of a recipe.
    X : sequence of images, path or Dataset
        Arrays, paths or `Masked` images. Or a directory, a label table or a `Dataset`, which then
        supplies any labels, groups, defect masks, folds or split that are not given.
    y : array of shape (n_images,)
    groups : array of shape (n_images,), optional
        The specimen that each image shows. A group is never divided among folds, including inner
        folds, and duplicate images are treated as one group.
    folds : int, array of shape (n_images,), or splitter, optional
        The number of folds to assign, by default 5; each image's fold; or a scikit-learn splitter,
        or its (train, test) pairs, that tests no image twice.
    holdout : bool
        Train once on 60% of each class, tune on 20% and test on 20%, in place of cross-validating.
    held_out : array of bool, shape (n_images,), optional
        A predefined split: test on these images and train on the rest, without cross-validating.
    test : path, Dataset or (images, labels), optional
        A separate test set, such as images from another day or camera. The grader is trained on
        the images of ``X`` that ``qsvd train`` would use.
    defect_masks : sequence of paths, arrays or None, optional
        As in `LocalGrader.fit`. The masks of tested images are used only to score their maps.

    Returns
    -------
    Evaluation, NumberEvaluation, DefectEvaluation or AnomalyEvaluation

    Examples
    --------
    >>> noise = np.random.default_rng(0).random((12, 16, 16))
    >>> images, labels = [*noise[:6] / 3, *noise[6:]], ["dull"] * 6 + ["bright"] * 6
    >>> evaluate("glcm", images, labels, folds=3).balanced_accuracy
    1.0
    """
    grader = make_grader(grader) if isinstance(grader, str) else grader
    if not isinstance(grader, ImageEstimator):
        raise ValueError(
            f"evaluate takes a grader, not a {type(grader).__name__}. Give Grader(features, "
            "classifier), whose classifier may be a pipeline."
        )
    grader.make_extractor()  # Invalid parameters are reported before any data is read.
    if test is not None and (holdout or folds is not None or held_out is not None):
        raise ValueError(
            "The parameter 'test' already defines the train/test split. Omit 'folds', 'holdout' "
            "and 'held_out'."
        )
    dataset, summary = make_dataset(grader.task, X, y, groups, defect_masks)
    if test is None:
        config = configure_split(grader.task, dataset, summary, folds, holdout, held_out)
    else:
        config = configure_test_set(grader.task, dataset, summary, test)
    return evaluate_estimator(grader, config)


def evaluate_model(
    model: ImageEstimator[Any],
    X: Data,
    y: ArrayLike | None = None,
    *,
    groups: ArrayLike | None = None,
    defect_masks: "DefectMasks | None" = None,
) -> Any:
    """Score a trained grader. The score is optimistically biased if it was trained on ``X``.

    Parameters
    ----------
    model : Grader, NumberGrader or AnomalyGrader
        From `load` or ``fit``. It is not modified.
    X : sequence of images, path or Dataset
        As in `evaluate`. If a data set has a predefined split, only its held-out subset is scored;
        to score all of it, pass ``read_dataset(path, include_test=True)``.
    y : array of shape (n_images,)
        It may lack classes of the model, but may not add any. 1 and "1" name the same class.
    groups : array of shape (n_images,), optional
        The specimen that each image shows, for the confidence intervals.
    defect_masks : sequence of paths, arrays or None, optional
        As in `evaluate`.

    Returns
    -------
    Evaluation, NumberEvaluation, DefectEvaluation or AnomalyEvaluation
        With no ``controls``, and no columns in ``rows``. Its indices count the scored images.

    Examples
    --------
    >>> noise = np.random.default_rng(0).random((24, 16, 16))
    >>> images, labels = [*noise[:12] / 3, *noise[12:]], ["dull"] * 12 + ["bright"] * 12
    >>> from qsvd.learn import make_grader
    >>> model = make_grader("glcm").fit(images[::2], labels[::2])
    >>> evaluate_model(model, images[1::2], labels[1::2]).balanced_accuracy
    1.0
    """
    check_models({"model": model})
    return score_estimators([model], *make_dataset(model.task, X, y, groups, defect_masks))[0]


def compare_models(
    models: Sequence[ImageEstimator[Any]] | Mapping[str, ImageEstimator[Any]],
    X: Data,
    y: ArrayLike | None = None,
    *,
    groups: ArrayLike | None = None,
    defect_masks: "DefectMasks | None" = None,
) -> ModelComparison:
    """Score trained graders on the same images, and compare each with the first.

    Parameters
    ----------
    models : list of graders, or dict of str to grader
        Two or more classifiers, regressors or anomaly detectors. Those in a list are named
        "model 1", "model 2" and so on.
    X, y, groups, defect_masks
        As in `evaluate_model`.

    Returns
    -------
    ModelComparison

    Examples
    --------
    >>> from qsvd.learn import make_grader
    >>> noise = np.random.default_rng(0).random((24, 16, 16))
    >>> images, labels = [*noise[:12] / 3, *noise[12:]], ["dull"] * 12 + ["bright"] * 12
    >>> old = make_grader("glcm").fit(images[::2], labels[::-2])  # The labels are swapped.
    >>> new = make_grader("glcm").fit(images[::2], labels[::2])
    >>> compare_models({"old": old, "new": new}, images[1::2], labels[1::2]).differences[0].better
    'new'
    """
    if not isinstance(models, Sequence | Mapping) or len(models) < 2:
        raise ValueError(f"models is {models!r:.60}. Give a list or a dict of two or more graders.")
    if not isinstance(models, Mapping):
        models = {f"model {number}": model for number, model in enumerate(models, 1)}
    check_models(models)
    graders = list(models.values())
    results = score_estimators(graders, *make_dataset(graders[0].task, X, y, groups, defect_masks))
    return ModelComparison(dict(zip(map(str, models), results, strict=True)))


def check_models(models: Mapping[str, Any]) -> None:
    """Raise `ValueError` unless the named ``models`` are trained graders of one type of target."""
    first_name, first = next(iter(models.items()))
    for name, model in models.items():
        if not isinstance(model, ImageEstimator):
            raise ValueError(f"{name} is {model!r:.60}. Give a trained grader, such as load(path).")
        check_is_fitted(model)
        if model.task.target != first.task.target:
            raise ValueError(
                f"{first_name} has the target {first.task.target!r} and {name} has "
                f"{model.task.target!r}, so their scores cannot be compared. Evaluate each alone."
            )
