"""How a `NumberGrader` is stored in a model file."""

from qsvd.learn.estimators.schemas import INTERVALS
from qsvd.learn.pipeline.schemas import (
    AUDIT_STATE,
    DEGRADATION_NAMES,
    EXTRACTOR,
    MODEL,
    NOVELTY,
    EstimatorSchema,
)
from qsvd.learn.schema.fields import declare_constants, declare_primitives, declare_state
from qsvd.learn.schema.steps import Schema, Step
from qsvd.learn.schema.values import ListOf, Number
from qsvd.learn.tasks.regression.estimator import NumberGrader, RegressionRecord

RECORDS = {
    "number_record": Schema(
        RegressionRecord,
        declare_constants("images groups", Number(int))
        | declare_constants("score constant", Number())
        | declare_constants("interval", ListOf(Number()))
        | declare_primitives("release"),
    )
}
ESTIMATORS = {
    "grader_of_numbers": EstimatorSchema(
        NumberGrader,
        declare_primitives("degradations"),
        state=declare_state(
            extractor=EXTRACTOR,
            regressor=MODEL,
            intervals=Step(INTERVALS),
            novelty=NOVELTY,
            degradations=DEGRADATION_NAMES,
            training=Step(RECORDS),
        )
        | AUDIT_STATE,
    )
}
