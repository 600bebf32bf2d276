"""Model-file schemas of the estimators. Saved files contain the keys, so never rename them."""

from sklearn.pipeline import Pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler

from qsvd.learn.estimators.discriminant import KernelDiscriminant
from qsvd.learn.estimators.network import ValidatedNetwork
from qsvd.learn.estimators.plsda import PLSDA
from qsvd.learn.estimators.regression.intervals import ConformalIntervals
from qsvd.learn.estimators.regression.kernel import KernelRegression
from qsvd.learn.estimators.regression.pls import PLS
from qsvd.learn.estimators.selectors import CorrelationFilter, MahalanobisSelector
from qsvd.learn.estimators.simca import SIMCA
from qsvd.learn.estimators.tiles.network import TileNetwork
from qsvd.learn.estimators.tiles.stacking import DefectStackingModel
from qsvd.learn.estimators.whitening import Whitening
from qsvd.learn.schema.fields import (
    ANY_FLOAT,
    CONSTANT,
    COUNT,
    declare_constants,
    declare_primitives,
    declare_state,
)
from qsvd.learn.schema.steps import NamedStep, Schema, Step
from qsvd.learn.schema.values import Array, Labels, ListOf, Nullable, Number, Primitive

WHITENINGS = {
    "whitening": Schema(
        Whitening,
        constants=declare_constants("knee"),
        state=declare_state(
            varies=("is_varying_", Array("inputs", kinds="b")),
            mean=Array("inputs"),
            scale=Array("inputs"),
            within=("within_scale_", Array("inputs")),
            centres=("class_means_", Array("classes", "inputs")),
            axes=Array("axes", "inputs"),
            variances=Array("axes"),
        ),
    )
}

_COMPONENTS = {"components": ("n_components", Primitive())}
_PLS_PARAMS = _COMPONENTS | declare_primitives("max_components scale")
_INPUTS = declare_state(inputs=("n_features_in_", Number(int, 1, axis="inputs")))
_CLASSIFIER = _INPUTS | declare_state(classes=Labels())
_SELECTOR = _INPUTS | declare_state(kept=("support_", Array("inputs", kinds="b")))

MODELS = {
    "kernel_discriminant": Schema(
        KernelDiscriminant,
        constants=declare_constants("linear_ridge kernel_ridge"),
        state=_CLASSIFIER
        | declare_state(
            whitening=Step(WHITENINGS),
            radius=("distance_scale_", Number()),
            landmarks=Array("landmarks", "inputs"),
            width=("kernel_width_", Number()),
            coefficients=Array("landmarks", "classes"),
            blend=Array("experts"),
            log_priors=Array("classes"),
        ),
    ),
    "pls_discriminant": Schema(
        PLSDA,
        _PLS_PARAMS,
        state=_CLASSIFIER
        | declare_state(
            components=("n_components_", Number(int, axis="components")),
            mean=Array("inputs"),
            scale=Array("inputs"),
            rotations=("x_rotations_", Array("inputs", "components")),
            slopes=("y_loadings_", Array("classes", "components")),
            intercept=Array("classes"),
            sharpness=("inverse_temperature_", Number()),
            directions=("x_weights_", Array("inputs", "components")),
            loadings=("x_loadings_", Array("inputs", "components")),
            scores=("x_scores_", Array("samples", "components")),
            importance=("vip_", Array("inputs")),
            accuracies=("cv_accuracy_", Array("")),
        ),
    ),
    "kernel_regression": Schema(
        KernelRegression,
        constants=declare_constants("knee"),
        state=_INPUTS
        | declare_state(
            tail=Number(int, -1, 2),
            origin=("target_origin_", ANY_FLOAT),
            unit=("target_scale_", Number()),
            mean=Array("inputs"),
            scale=Array("inputs"),
            slopes=Array("inputs", "outputs"),
            relevance=Array("inputs"),
            landmarks=Array("landmarks", "inputs"),
            width=("kernel_width_", Number()),
            coefficients=Array("landmarks", "outputs"),
            intercept=Array("outputs"),
        ),
    ),
    "pls_regression": Schema(
        PLS,
        _PLS_PARAMS,
        state=_INPUTS
        | declare_state(
            components=("n_components_", Number(int)),
            slopes=("coef_", Array("inputs")),
            intercept=ANY_FLOAT,
        ),
    ),
    "class_subspaces": Schema(
        SIMCA,
        _COMPONENTS | declare_primitives("variance alpha scale"),
        state=_CLASSIFIER
        | declare_state(
            scale=Array("inputs"),
            centres=Array("classes", "inputs"),
            loadings=ListOf(Array("inputs", ""), "classes"),
            variances=ListOf(Array(""), "classes"),
            weights=("distance_weights_", Array("classes", "distances")),
            sharpness=("inverse_temperature_", Number()),
        ),
    ),
    "perceptron": Schema(
        ValidatedNetwork,
        declare_primitives("hidden decays lengths") | {"seed": ("random_state", Primitive())},
        state=_CLASSIFIER
        | declare_state(
            weights=ListOf(Array("", ""), "layers"),
            biases=ListOf(Array(""), "layers"),
            hidden=Number(int),
            decay=Number(),
            length=Number(int),
        ),
    ),
    "pair_selection": Schema(
        MahalanobisSelector,
        declare_primitives("per_pair"),
        state=_SELECTOR | declare_state(distances=Array("pairs", "inputs")),
    ),
    "decorrelation": Schema(CorrelationFilter, declare_primitives("threshold"), state=_SELECTOR),
    # A scikit-learn transformer has a schema only if its fitted state can be restored from its
    # public attributes alone.
    "range_scaling": Schema(
        MinMaxScaler,
        {"range": ("feature_range", Primitive())} | declare_primitives("clip"),
        state=_INPUTS | declare_state(scale=Array("inputs"), offset=("min_", Array("inputs"))),
    ),
    "standard_scaling": Schema(
        StandardScaler,
        {"centre": ("with_mean", Primitive()), "divide": ("with_std", Primitive())},
        state=_INPUTS
        | declare_state(mean=Nullable(Array("inputs")), scale=Nullable(Array("inputs"))),
    ),
}
MODELS["pipeline"] = Schema(Pipeline, {"steps": ("steps", ListOf(NamedStep(Step(MODELS))))})


INTERVALS = {
    "local_intervals": Schema(
        ConformalIntervals,
        constants=declare_constants("margin") | declare_primitives("has_open_ends"),
        state=declare_state(
            knots=Array("knots"),
            below=("lower_offsets_", Array("knots")),
            above=("upper_offsets_", Array("knots")),
            ends=("scale_limits_", Array("ends")),
            reach=("prediction_range_", Array("ends")),
            span=("label_range_", Array("ends")),
        ),
    )
}

TILE_NETWORKS = {
    "tile_network": Schema(
        TileNetwork,
        declare_primitives("seed"),
        state=declare_state(
            mean=Array("inputs"),
            scale=Array("inputs"),
            hidden_weights=Array("inputs", "units"),
            hidden_biases=Array("units"),
            output_weights=Array("units", "defects"),
            output_biases=Array("defects"),
        ),
    )
}
DEFECT_STACKING_MODELS = {
    "evidence_blend": Schema(
        DefectStackingModel,
        constants={
            "extent_power": ("extent_power", CONSTANT),
            "least_extent": ("extent_epsilon", CONSTANT),
            "knee": ("knee", CONSTANT),
            "least_probability": ("probability_epsilon", CONSTANT),
            "strongest_tiles": ("top_tile_count", COUNT),
        },
        state=declare_state(
            tail=("tail_scale_", Number()),
            level=("peak_offset_", ANY_FLOAT),
            presence=("presence_weights_", Array("")),
            kind=("type_weights_", Array("")),
        ),
    )
}
