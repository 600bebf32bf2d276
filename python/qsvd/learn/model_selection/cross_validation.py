"""Scores an estimator on images that it was not trained on."""

from collections import Counter
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone

from qsvd.learn.data.folds import Indices
from qsvd.learn.data.image_cache import ImageCache
from qsvd.learn.model_selection.controls import Controls, make_observer, run_controls
from qsvd.learn.model_selection.results import BaseEvaluation
from qsvd.learn.model_selection.split_config import SplitConfig
from qsvd.learn.model_selection.splits import DatasetSplits
from qsvd.learn.pipeline.estimator import ImageEstimator
from qsvd.learn.pipeline.extraction import Extractor, Observer
from qsvd.learn.pipeline.feature_sets import FeatureBatch, FeatureSet
from qsvd.learn.pipeline.task import Metrics
from qsvd.learn.utils.blas import limit_blas_threads
from qsvd.learn.utils.parallel import run_tasks
from qsvd.learn.utils.progress import report_progress

_SHARED_CACHE_BYTES = 2**29


class _Extraction(NamedTuple):
    """A fitted extractor, each sample's features, and each sample's `Observer` result."""

    extractor: Extractor
    feature_set: FeatureSet
    observations: list[Any]


class _FoldResult(NamedTuple):
    predictions: dict[int, Any]
    predictions_by_count: dict[int, NDArray[Any]]  # Keyed by the number of selected features.
    selected_features: list[str]
    augmentations: list[str]
    estimator: Any  # Fitted; kept for the first fold, or for all if task.keeps_fold_estimators.
    extraction: _Extraction | None  # For the first fold only, without augmented variants.


@limit_blas_threads()
def evaluate_estimator(estimator: ImageEstimator[Any], config: SplitConfig) -> BaseEvaluation:
    """Split the samples, cross-validate ``estimator``, and run the control experiments."""
    samples, extractor = config.samples, estimator.make_extractor()
    estimator.check_targets(samples.targets)
    observe = make_observer(samples, should_probe=not estimator.foreground)
    if extractor.features.learns:  # The transformer is fitted per fold, so split the data first.
        splits, extraction = config.read_splits(extractor.features.n_jobs, estimator.scale), None
    else:
        extractor.fit(samples.images)
        feature_set, observations = extractor.extract_training_set(
            samples, estimator.degradations, observe
        )
        splits = config.make_splits([observation.fingerprint for observation in observations])
        extraction = _Extraction(extractor, feature_set, observations)
    result = cross_validate(estimator, splits, extraction, observe)
    return replace(result, found=config.dataset_summary)


@limit_blas_threads()
def cross_validate(
    estimator: ImageEstimator[Any],
    splits: DatasetSplits,
    extraction: _Extraction | None = None,
    observe: Observer | None = None,
) -> BaseEvaluation:
    """Train and test on each split. Run the control experiments only if ``observe`` is given.

    Features are extracted once, and again only for a fold whose extractor would differ.
    """
    task, all_indices = estimator.task, np.arange(len(splits.samples))
    _check_training_targets(estimator, splits)
    if extraction is None and not estimator.features.learns:
        extraction = _extract_features(estimator, splits, all_indices, observe)
    if extraction is not None:
        feature_set = extraction.feature_set._replace(cache=ImageCache(_SHARED_CACHE_BYTES))
        extraction = extraction._replace(feature_set=feature_set)
    rounds, subsets = splits.splits, {}
    if splits.validation is not None:
        ((train, test),) = rounds
        subsets = {"training": train, "validation": splits.validation, "test": test}
        rounds = [(train, all_indices)]
    # Bind all inputs to run_fold, so that each joblib task is self-contained and a distributed
    # backend can rerun it if a worker fails.
    run_fold = partial(_run_fold, estimator, splits, extraction, observe)
    folds: list[_FoldResult] = []
    for fold in run_tasks(partial(run_fold, *split, k == 0) for k, split in enumerate(rounds)):
        folds.append(fold)
        report_progress("Cross-validating", len(folds), len(rounds))
    predictions = {index: value for fold in folds for index, value in fold.predictions.items()}

    def score_subset(indices: Indices) -> Metrics:
        return splits.score_predictions(indices, [predictions[index] for index in indices])

    metrics, first = score_subset(splits.test_indices), folds[0].extraction
    assert first is not None
    by_count = {} if estimator.select is None else {estimator.select: metrics}
    augmentation_counts = Counter(name for fold in folds for name in fold.augmentations)
    selection_counts = Counter(name for fold in folds for name in fold.selected_features)
    controls = Controls()
    if observe:
        controls = run_controls(splits, first.observations, estimator.foreground)
    result: BaseEvaluation = task.evaluation_class(
        **vars(metrics),
        plan=splits,
        grades={index: predictions[index] for index in splits.test_indices.tolist()},
        parts={name: score_subset(indices) for name, indices in subsets.items()},
        selected=dict(selection_counts.most_common()),
        by_length=dict(sorted((by_count | _score_feature_counts(splits, folds)).items())),
        degradations={name: augmentation_counts[name] for name in estimator.degradations},
        grader=folds[0].estimator,
        graders=[fold.estimator for fold in folds if task.keeps_fold_estimators],
        extractor=first.extractor,
        rows=first.feature_set.features[:, 0],
        control_results=controls,
    )
    return result


def _check_training_targets(estimator: ImageEstimator[Any], splits: DatasetSplits) -> None:
    estimator.check_targets(splits.labels)
    for train, _ in splits.splits:
        try:
            estimator.check_targets(splits.labels[train])
        except ValueError as error:
            raise ValueError(f"{error} An evaluation trains on a subset of the images.") from None


def _score_feature_counts(splits: DatasetSplits, folds: list[_FoldResult]) -> dict[int, Metrics]:
    indices = np.array([index for fold in folds for index in fold.predictions])
    is_tested, scores = splits.folds[indices] >= 0, {}
    for count in set.intersection(*(set(fold.predictions_by_count) for fold in folds)):
        y_pred = np.concatenate([fold.predictions_by_count[count] for fold in folds])[is_tested]
        scores[count] = splits.task.compute_metrics(splits.samples, indices[is_tested], y_pred)
    return scores


def _extract_features(
    estimator: ImageEstimator[Any], splits: DatasetSplits, train: Indices, observe: Observer | None
) -> _Extraction:
    """Fit an extractor to the samples at ``train``, and apply it to all samples."""
    training = splits.samples.take(train)
    extractor = estimator.make_extractor().fit(training.images, training.targets)
    outputs = extractor.extract_training_set(splits.samples, estimator.degradations, observe)
    return _Extraction(extractor, *outputs)


def _run_fold(
    estimator: ImageEstimator[Any],
    splits: DatasetSplits,
    extraction: _Extraction | None,
    observe: Observer | None,
    train: Indices,
    test: Indices,
    is_first: bool,
) -> _FoldResult:
    if extraction is None or not extraction.extractor.is_fit_valid_for(train):
        extraction = _extract_features(estimator, splits, train, observe if is_first else None)
    extractor, feature_set = extraction.extractor, extraction.feature_set
    originals = feature_set._replace(features=feature_set.features[:, :1].astype(np.float64))
    matrix, tuning = originals.features[:, 0], splits.validation
    validation = None if tuning is None else (matrix[tuning], splits.labels[tuning])
    training_set = feature_set._replace(samples=splits.samples).take(train)
    fitted = clone(estimator).fit_features(extractor, training_set, validation)
    batch = FeatureBatch(matrix[test], feature_set.image_stats[test])
    predictions = fitted.predict_samples(splits.samples.take(test), batch, feature_set.cache)
    return _FoldResult(
        dict(zip(test.tolist(), predictions, strict=True)),
        fitted.predict_by_feature_count(extractor, training_set, matrix[test]),
        fitted.selected_features() or [],
        fitted.degradations_,
        fitted if is_first or fitted.task.keeps_fold_estimators else None,
        extraction._replace(feature_set=originals) if is_first else None,
    )
