"""How a `Grader` is stored in a model file."""

from qsvd.learn.estimators.thresholds import ScoredImages
from qsvd.learn.pipeline.schemas import (
    AUDIT_STATE,
    DEGRADATION_NAMES,
    EXTRACTOR,
    MODEL,
    NOVELTY,
    EstimatorSchema,
)
from qsvd.learn.schema.fields import ANY_FLOAT, declare_constants, declare_primitives, declare_state
from qsvd.learn.schema.steps import Schema, Step
from qsvd.learn.schema.values import Array, Labels, ListOf, Nullable, Number
from qsvd.learn.tasks.classification.estimator import Grader, TrainingRecord

FRACTION = Number(float, 0, 1)
RECORDS = {
    "training_record": Schema(
        TrainingRecord,
        declare_constants("counts", ListOf(Number(int)))
        | declare_constants("groups", Number(int))
        | declare_constants("score", Nullable(FRACTION))
        | declare_constants("interval", Nullable(ListOf(FRACTION)))
        | declare_primitives("release"),
    )
}
SCORED_IMAGES = {
    "scored_images": Schema(
        ScoredImages,
        declare_constants("scores", Array("images"))
        | declare_constants("is_defective", Array("images", kinds="b"))
        | declare_constants("groups", Array("images", kinds="i")),
    )
}
THRESHOLD_PARAMS = declare_primitives("good catch false_positive_rate")
THRESHOLD_STATE = declare_state(
    held_out_scores=Nullable(Step(SCORED_IMAGES)),
    threshold=Nullable(ANY_FLOAT),
    false_alarms=Nullable(FRACTION),
)
GRADER_STATE = (
    declare_state(
        extractor=EXTRACTOR,
        classifier=MODEL,
        novelty=NOVELTY,
        classes=Labels(),
        degradations=DEGRADATION_NAMES,
        training=Nullable(Step(RECORDS)),
        good=Nullable(Number(int)),
    )
    | THRESHOLD_STATE
    | AUDIT_STATE
)
ESTIMATORS = {
    "grader_of_classes": EstimatorSchema(
        Grader, declare_primitives("degradations") | THRESHOLD_PARAMS, state=GRADER_STATE
    )
}
