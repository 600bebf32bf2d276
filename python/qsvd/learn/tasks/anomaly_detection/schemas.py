"""How an `AnomalyGrader` is stored in a model file."""

from qsvd.learn.pipeline.schemas import (
    AUDIT_STATE,
    DEGRADATION_NAMES,
    EXTRACTOR,
    NOVELTY,
    EstimatorSchema,
)
from qsvd.learn.schema.fields import ANY_FLOAT, declare_state
from qsvd.learn.schema.steps import Step
from qsvd.learn.tasks.anomaly_detection.estimator import AnomalyGrader
from qsvd.learn.tasks.classification.schemas import RECORDS, THRESHOLD_PARAMS, THRESHOLD_STATE
from qsvd.learn.tasks.defect_detection.schemas import SURFACE_MODELS

ESTIMATORS = {
    "grader_of_anomalies": EstimatorSchema(
        AnomalyGrader,
        THRESHOLD_PARAMS,
        state=THRESHOLD_STATE
        | declare_state(
            extractor=EXTRACTOR,
            detector=Step(SURFACE_MODELS),
            novelty=NOVELTY,
            degradations=DEGRADATION_NAMES,
            training=Step(RECORDS),
            threshold=ANY_FLOAT,
        )
        | AUDIT_STATE,
    )
}
