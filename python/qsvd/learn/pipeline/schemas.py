"""The model file schemas of the components that every `ImageEstimator` has."""

from typing import Any

from sklearn.base import clone

from qsvd.learn.estimators.schemas import MODELS, WHITENINGS
from qsvd.learn.features.schemas import TRANSFORMERS
from qsvd.learn.pipeline.area_correction import AreaCorrection
from qsvd.learn.pipeline.extraction import Extractor
from qsvd.learn.pipeline.forward_selection import ForwardSelectionModel
from qsvd.learn.pipeline.imaging.model import ImagingModel
from qsvd.learn.pipeline.novelty import NoveltyDetector
from qsvd.learn.pipeline.provenance import Provenance
from qsvd.learn.preprocessing.schemas import CALIBRATIONS, FOREGROUNDS, TRAINING_MASKS, WHITE_LEVELS
from qsvd.learn.schema.fields import declare_constants, declare_primitives, declare_state
from qsvd.learn.schema.steps import Schema, Step
from qsvd.learn.schema.values import Array, ListOf, Nullable, Number, OrderedFields, Primitive


class EstimatorSchema(Schema):
    """Rebuilds an `ImageEstimator`, deriving most constructor parameters from its fitted state."""

    def build(self, params: dict[str, Any], attributes: dict[str, Any]) -> Any:
        estimator_class: Any = self.cls
        extractor, model_parameter = attributes["extractor_"], estimator_class.model_parameter
        steps, model = extractor.preprocessors, attributes[f"{model_parameter}_"]
        has_selection = isinstance(model, ForwardSelectionModel)
        implied_params = {
            "features": clone(extractor.features),
            model_parameter: clone(model.estimator if has_selection else model),
            "select": model.count if has_selection else None,
            "calibration": clone(steps["calibration"]) if "calibration" in steps else None,
            "foreground": "foreground" in steps,
            "scale": extractor.scale,
            "white": steps["white"].white,
        }
        return super().build(params | implied_params, attributes)


class _SelectionSchema(Schema):
    """Rebuilds a `ForwardSelectionModel`, deriving its parameters from its fitted attributes."""

    def build(self, params: dict[str, Any], attributes: dict[str, Any]) -> Any:
        estimator, count = clone(attributes["estimator_"]), len(attributes["columns_"])
        return super().build({"estimator": estimator, "count": count}, attributes)


_PREPROCESSORS = OrderedFields(
    mask=Step(TRAINING_MASKS),
    white=Step(WHITE_LEVELS),
    foreground=Step(FOREGROUNDS),
    calibration=Step(CALIBRATIONS),
)
EXTRACTORS = {
    "extractor": Schema(
        Extractor,
        {
            "scale": ("scale", Number(float, 0.01, 4)),
            "preparations": ("preprocessors", _PREPROCESSORS),
            "features": ("features", Step(TRANSFORMERS)),
        },
    )
}
SELECTION_MODELS = {
    "short_list": _SelectionSchema(
        ForwardSelectionModel,
        state=declare_state(
            columns=Array("", kinds="i"),
            model=("estimator_", Step(MODELS)),
            sharpness=("inverse_temperature_", Number()),
        ),
    )
}
AREA_CORRECTIONS = {
    "area_correction": Schema(
        AreaCorrection,
        {
            "median_area": ("median_area", Number(float, 1)),
            "noise_area": ("noise_area", Number(float, 0)),
            "max_factor": ("max_factor", Number(float, 1)),
        },
    )
}
IMAGING_MODELS = {
    "imaging": Schema(
        ImagingModel,
        constants=declare_constants("mean_offset amplitude_offset other_class_factor"),
        state=declare_state(
            class_stats=Array("classes", "stats"),
            means=Array("classes", "stats"),
            whitening=Array("stats", "stats"),
            tolerant_whitening=Array("stats", "stats"),
            thresholds=Array("classes"),
            area_correction=Step(AREA_CORRECTIONS),
            dispersion=Number(),
            frame_sides=Array("", ""),
        ),
    )
}
PROVENANCES = {"provenance": Schema(Provenance, declare_primitives("date dataset"))}
NOVELTY_DETECTORS = {
    "nearest_class": Schema(
        NoveltyDetector,
        constants=declare_constants("ridge offset"),
        state=declare_state(
            whitening=Step(WHITENINGS),
            usual=("median_distances_", Array("classes")),
            limit=("threshold_", Number()),
            area_correction=Step(AREA_CORRECTIONS),
            least_detail=("min_detail_", Number()),
            min_brightness=Number(),
            max_brightness=Number(),
            most_misfit=("max_depth_mismatch_", Number()),
            imaging=Nullable(Step(IMAGING_MODELS)),
        ),
    )
}

# The types of the attributes extractor_, novelty_ and degradations_, and of the fitted model.
EXTRACTOR = Step(EXTRACTORS)
NOVELTY = Step(NOVELTY_DETECTORS)
DEGRADATION_NAMES = ListOf(Primitive())
MODEL = Step(MODELS | SELECTION_MODELS)
AUDIT_STATE = declare_state(
    reference=Nullable(Step(MODELS)), provenance=Nullable(Step(PROVENANCES))
)
