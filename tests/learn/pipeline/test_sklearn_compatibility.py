"""Compatibility with scikit-learn's pipelines and splitters, and with pandas."""

from collections import Counter

import joblib
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import config_context
from sklearn.base import clone
from sklearn.decomposition import PCA
from sklearn.feature_selection import SelectKBest
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import (
    GridSearchCV,
    GroupKFold,
    GroupShuffleSplit,
    KFold,
    PredefinedSplit,
    ShuffleSplit,
    cross_val_predict,
)
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.svm import SVC

from qsvd.images import loading
from qsvd.learn import (
    PLSDA,
    SIMCA,
    ColorCalibration,
    FourierFeatures,
    Grader,
    ImageTransformer,
    ValidatedNetwork,
    evaluate,
    load,
    make_grader,
    save,
)
from qsvd.learn.recipes.definitions import RECIPES
from surfaces import make_surfaces, write_class_directories

IMAGES, LABELS = make_surfaces(6)
NEW = make_surfaces(3, seed=1)[0]
GROUPS = np.arange(18) // 2
ROWS = FourierFeatures().transform(IMAGES)
CHART = np.random.default_rng(0).uniform(size=(24, 3))


def make_fast_grader(recipe="fourier", **options):
    settings = {"valous": {"tile": 8}, "default": {"levels": 1, "degradations": ["noise"]}}
    settings["local"] = {"levels": 1, "good": "fine"}
    return make_grader(recipe, n_jobs=1, **settings.get(recipe, {}), **options)


@pytest.mark.parametrize("routing", [False, True])
@pytest.mark.parametrize("nothing", ["passthrough", None])
def test_pipeline_may_have_passthrough_steps(nothing, routing, tmp_path):
    steps = Pipeline([("reduce", nothing), ("inner", make_pipeline(PLSDA()))])
    with config_context(enable_metadata_routing=routing):
        grader = Grader(FourierFeatures(), steps).fit(IMAGES, LABELS, GROUPS)
    save(grader, tmp_path / "model")
    expected = make_fast_grader().fit(IMAGES, LABELS, GROUPS).predict_proba(NEW)
    assert_array_equal(load(tmp_path / "model").predict_proba(NEW), expected)
    assert grader.selected_features() is None


@pytest.mark.parametrize(
    "steps",
    [
        [PCA(5), SelectKBest(k=2)],
        [SelectKBest(k=4), PCA(2)],
        [FunctionTransformer(np.tanh), StandardScaler(), SelectKBest(k=6), SelectKBest(k=3)],
    ],
)
def test_selected_features_are_named_as_their_selector_sees_them(steps):
    grader = Grader(FourierFeatures(), make_pipeline(*steps, PLSDA())).fit(IMAGES, LABELS)
    head = [step for step in steps if not isinstance(step, FunctionTransformer)]
    head = head[:-1] if isinstance(head[-1], PCA) else head
    rows = np.tanh(ROWS) if len(steps) == 4 else ROWS
    names = FourierFeatures().get_feature_names_out()
    expected = clone(make_pipeline(*head)).fit(rows, LABELS).get_feature_names_out(names)
    assert grader.selected_features() == expected.tolist()


def test_validation_rows_pass_through_steps_fitted_without_them():
    recorded = []

    class Spy(ValidatedNetwork):
        def fit(self, X, y, validation):
            recorded.append(validation[0])
            return super().fit(X, y, validation=validation)

    grader = Grader(FourierFeatures(), make_pipeline(StandardScaler(), Spy(decays=[1])))
    plan = evaluate(grader, IMAGES, LABELS, holdout=True).plan
    assert_allclose(
        recorded[0], StandardScaler().fit(ROWS[plan.splits[0][0]]).transform(ROWS[plan.validation])
    )


def test_dataframe_of_paths_is_accepted(tmp_path):
    table = pd.DataFrame(
        {"file": map(str, write_class_directories(tmp_path, IMAGES, LABELS)), "label": LABELS}
    )
    table.index += 100
    expected = cross_val_predict(make_fast_grader(), IMAGES, LABELS, cv=2, method="predict_proba")
    actual = cross_val_predict(
        make_fast_grader(), table[["file"]], table.label, cv=2, method="predict_proba"
    )
    assert_array_equal(actual, expected)
    assert_array_equal(FourierFeatures().transform(table[["file"]].to_numpy()), ROWS)
    with pytest.raises(ValueError, match="2 columns"):
        make_fast_grader().fit(table, table.label)


@pytest.mark.parametrize(
    "column",
    [
        *(pd.Series([*"ab" * 8, "a", None], dtype=t) for t in (object, "string", "category")),
        pd.Series([0, 1] * 8 + [0, None], dtype="Int64"),
        [*"ab" * 8, "a", np.nan],
        [0, 1] * 8 + [0, np.nan],
    ],
)
def test_blank_label_or_fold_is_named(column):
    with pytest.raises(ValueError, match="1 of the labels are blank, the first at position 17"):
        make_fast_grader().fit(IMAGES, column)
    with pytest.raises(ValueError, match="1 of the folds are blank"):
        evaluate(make_fast_grader(), IMAGES, LABELS, folds=column)


@pytest.mark.parametrize("dtype", [float, object, "Int64", "string", "category"])
def test_blank_group_is_a_specimen_of_its_own(dtype):
    groups = pd.Series([*GROUPS[:14], *[None] * 4], dtype=dtype)
    result = evaluate(make_fast_grader(), IMAGES, LABELS, groups=groups, folds=3)
    assert result.plan.groups.tolist() == [*GROUPS[:14], 7, 8, 9, 10]
    assert PLSDA().fit(ROWS, LABELS, groups).score(ROWS, LABELS) == 1


@pytest.mark.parametrize("recipe", [name for name in RECIPES if name != "anomaly"])
@pytest.mark.usefixtures("short_training")
def test_weight_of_zero_leaves_an_image_out(recipe):
    is_kept, wrong = np.arange(18) % 6 > 0, np.roll(LABELS, 1)
    weighted = make_fast_grader(recipe).fit(IMAGES, wrong, sample_weight=3.0 * is_kept)
    plain = make_fast_grader(recipe).fit(np.array(IMAGES)[is_kept], LABELS[is_kept])
    assert_array_equal(weighted.predict_proba(NEW), plain.predict_proba(NEW))


@pytest.mark.parametrize(
    "grader",
    [
        *map(make_fast_grader, ["default", "valous", "glcm"]),
        Grader(FourierFeatures(), LogisticRegression()),
    ],
)
def test_weights_shift_the_predicted_probabilities(grader):
    images, labels = make_surfaces(24, textures=["fine"])[0], np.arange(24) % 2
    new = make_surfaces(12, 1, ["fine"])[0]
    low, high = (
        clone(grader).fit(images, labels, sample_weight=weight**labels).predict_proba(new)[:, 1]
        for weight in (0.1, 10)
    )
    assert high.mean() > low.mean() + 0.02


@pytest.mark.parametrize(
    ("classifier", "weights", "message"),
    [(SIMCA(), np.arange(18) + 1, "SIMCA takes no"), (PLSDA(), np.arange(18) - 1, "0 or more")],
)
def test_unsupported_or_negative_weights_are_rejected(classifier, weights, message):
    with pytest.raises(ValueError, match=message):
        Grader(FourierFeatures(), classifier).fit(IMAGES, LABELS, sample_weight=weights)


@pytest.mark.parametrize(
    "splitter",
    [
        GroupKFold(3),
        GroupShuffleSplit(1, test_size=2, random_state=0),
        PredefinedSplit(GROUPS % 3 - 1),
    ],
)
def test_splitter_gives_the_folds(splitter):
    splits = list(splitter.split(IMAGES, LABELS, GROUPS if "Group" in repr(splitter) else None))
    for folds in (splitter, iter(splits)):
        result = evaluate(make_fast_grader(), IMAGES, LABELS, groups=GROUPS, folds=folds)
        np.testing.assert_equal(result.plan.splits, splits)
        assert result.confusion.sum() == sum(len(test) for _, test in splits)


@pytest.mark.parametrize(
    ("splitter", "message"),
    [(KFold(3, shuffle=True, random_state=0), "The group"), (ShuffleSplit(20), "an image twice")],
)
def test_leaking_or_repeating_splitter_is_rejected(splitter, message):
    with pytest.raises(ValueError, match=message):
        evaluate(make_fast_grader(), IMAGES, LABELS, groups=GROUPS, folds=splitter)


def test_fitted_calibration_keeps_its_chart():
    fitted = ColorCalibration().fit(CHART, CHART**1.5)
    expected = FourierFeatures().transform(fitted.transform(NEW))
    grader = clone(Grader(FourierFeatures(), PLSDA(), calibration=fitted)).fit(IMAGES, LABELS)
    assert_array_equal(grader.transform(NEW), expected)
    pipeline = clone(make_pipeline(fitted, FourierFeatures(), PLSDA())).fit(IMAGES, LABELS)
    assert_array_equal(pipeline[:2].transform(NEW), expected)
    assert clone(fitted).fit(CHART, CHART).error_ < 1e-9 < fitted.error_


@pytest.mark.parametrize("recipe", ["fourier", "mia"])
def test_training_and_learning_see_calibrated_images(recipe):
    calibration = ColorCalibration(CHART, CHART**2).fit()
    inside = make_fast_grader(recipe, calibration=calibration).fit(IMAGES, LABELS)
    outside = make_fast_grader(recipe).fit(calibration.transform(IMAGES), LABELS)
    assert_allclose(inside.predict_proba(NEW), outside.predict_proba(calibration.transform(NEW)))


class Gradients(ImageTransformer):
    def __init__(self, broken=None):
        self.broken = broken

    def measure(self, picture):
        gray = picture.luma()
        return self.broken or [np.diff(gray, axis=axis).std() for axis in (0, 1)]

    def feature_names(self):
        return ["down", "across"]


def test_custom_transformer_is_evaluated_and_validated(tmp_path):
    grader = Grader(Gradients(), PLSDA(), ["noise"])
    assert evaluate(grader, IMAGES, LABELS).balanced_accuracy == 1
    joblib.dump(grader.fit(IMAGES, LABELS), tmp_path / "model")
    assert_array_equal(joblib.load(tmp_path / "model").predict(IMAGES), LABELS)
    with pytest.raises(TypeError, match="has 2 names"):
        Gradients([1]).transform(IMAGES)
    with pytest.raises(ValueError, match="Image 0: the feature across is NaN"):
        Gradients([1, np.nan]).transform(IMAGES[:1])


@pytest.mark.parametrize("run", [Grader.fit, evaluate])
def test_each_file_is_read_once(run, tmp_path, monkeypatch):
    paths, reads, read = write_class_directories(tmp_path, IMAGES, LABELS), [], loading.read_image
    monkeypatch.setattr(loading, "read_image", lambda path: reads.append(path) or read(path))
    run(make_fast_grader("default"), paths, LABELS)
    assert Counter(reads) == Counter(paths)


class AboveMean(ImageTransformer):
    learns = True

    def learn(self, pictures, y):
        self.mean_ = np.mean([picture.luma().mean() for picture in pictures])

    def measure(self, picture):
        return [np.mean(picture.luma() > self.mean_)]

    def feature_names(self):
        return ["above"]

    def noise_floors(self):
        return [0.1]


def test_learning_transformer_is_fitted_inside_a_grader():
    grader = Grader(AboveMean(), PLSDA()).fit(IMAGES, LABELS)
    assert_array_equal(grader.transform(NEW), AboveMean().fit(IMAGES).transform(NEW))


def test_search_gets_the_groups_and_the_weights():
    weights = np.linspace(0.5, 1.5, 18)
    search = GridSearchCV(LogisticRegression(), {"fit_intercept": [False, True]}, cv=GroupKFold(3))
    grader = Grader(FourierFeatures(), search).fit(IMAGES, LABELS, GROUPS, weights)
    direct = clone(search).fit(ROWS, LABELS, groups=GROUPS, sample_weight=weights)
    assert_allclose(grader.predict_proba(IMAGES), direct.predict_proba(ROWS))


def test_pipelines_give_pandas_output():
    frozen = FrozenEstimator(ColorCalibration().fit(CHART, CHART))
    for steps in (
        [make_fast_grader(calibration=frozen)],
        [ColorCalibration(CHART, CHART), FourierFeatures()],
    ):
        table = make_pipeline(*steps).set_output(transform="pandas").fit_transform(IMAGES, LABELS)
        assert table.columns.tolist() == FourierFeatures().feature_names()
        assert_allclose(table, ROWS, atol=1e-4)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Grader(FourierFeatures(), SVC()).fit(IMAGES, LABELS), "no probabilities"),
        (lambda: evaluate(make_pipeline(PLSDA()), IMAGES, LABELS), "takes a grader"),
        (
            lambda: evaluate(make_fast_grader(), IMAGES, LABELS, held_out=GROUPS % 3),
            "True or False",
        ),
        (lambda: make_fast_grader().fit(IMAGES, [" ", *LABELS[1:]]), "blank"),
    ],
)
def test_invalid_arguments_raise_value_error(call, message):
    with pytest.raises(ValueError, match=message):
        call()
