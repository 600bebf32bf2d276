"""How a `LocalGrader`, and the model of the good surface, are stored in a model file."""

from typing import Any

from sklearn.base import clone

from qsvd.learn.estimators.schemas import DEFECT_STACKING_MODELS, TILE_NETWORKS
from qsvd.learn.features.schemas import TILE_FEATURES
from qsvd.learn.pipeline.schemas import EstimatorSchema
from qsvd.learn.schema.fields import (
    ANY_FLOAT,
    CONSTANT,
    declare_constants,
    declare_primitives,
    declare_state,
)
from qsvd.learn.schema.steps import Schema, Step
from qsvd.learn.schema.values import Array, DictOf, ListOf, Nullable
from qsvd.learn.tasks.classification.schemas import GRADER_STATE, THRESHOLD_PARAMS
from qsvd.learn.tasks.defect_detection.estimator import LocalGrader
from qsvd.learn.tasks.defect_detection.map_refiner import MapRefiner
from qsvd.learn.tasks.defect_detection.surface_model import SurfaceModel


class _DetectorSchema(EstimatorSchema):
    def build(self, params: dict[str, Any], attributes: dict[str, Any]) -> Any:
        return super().build(params | {"tiles": clone(attributes["tiles_"])}, attributes)


SURFACE_MODELS = {
    "good_surface": Schema(
        SurfaceModel,
        constants={"numbers": ("constants", DictOf(CONSTANT))}
        | declare_constants("distance_floor map_temperature"),
        state=declare_state(
            mean=Array("descriptors"),
            projection=Array("descriptors", "descriptors"),
            prototypes=Array("", "descriptors"),
            envelope=Array("", "", ""),
            offsets=Array("detectors"),
            scales=Array("detectors"),
            border_offset=ANY_FLOAT,
        ),
    )
}
MAP_REFINERS = {
    "map_refiner": Schema(
        MapRefiner,
        constants=declare_constants("candidate_logit", ANY_FLOAT)
        | declare_constants("peak_margin outside_gain"),
        state=declare_state(
            hidden_weights=Array("", "units"),
            hidden_biases=Array("units"),
            output_weights=Array("units"),
            output_bias=ANY_FLOAT,
        ),
    )
}
ESTIMATORS = {
    "grader_of_defects": _DetectorSchema(
        LocalGrader,
        declare_primitives("degradations") | THRESHOLD_PARAMS,
        {"map_softness": ("map_temperature", CONSTANT)},
        GRADER_STATE
        | declare_state(
            tiles=Step(TILE_FEATURES),
            networks=ListOf(Step(TILE_NETWORKS)),
            blend=Step(DEFECT_STACKING_MODELS),
            map_level=ANY_FLOAT,
            surface_model=Nullable(Step(SURFACE_MODELS)),
            anomaly_threshold=ANY_FLOAT,
            refiner=Nullable(Step(MAP_REFINERS)),
        ),
    )
}
