"""The schema and the task of every estimator that a model file can hold."""

from qsvd.learn.pipeline.task import Task
from qsvd.learn.schema.steps import Schema
from qsvd.learn.tasks.anomaly_detection import schemas as anomaly_detection
from qsvd.learn.tasks.anomaly_detection.task import AnomalyDetectionTask
from qsvd.learn.tasks.classification import schemas as classification
from qsvd.learn.tasks.classification.task import ClassificationTask
from qsvd.learn.tasks.defect_detection import schemas as defect_detection
from qsvd.learn.tasks.defect_detection.estimator import DefectDetectionTask
from qsvd.learn.tasks.regression import schemas as regression
from qsvd.learn.tasks.regression.task import RegressionTask

ESTIMATOR_SCHEMAS: dict[str, Schema] = {
    **classification.ESTIMATORS,
    **regression.ESTIMATORS,
    **defect_detection.ESTIMATORS,
    **anomaly_detection.ESTIMATORS,
}
TASKS: list[Task] = [
    ClassificationTask(),
    RegressionTask(),
    DefectDetectionTask(),
    AnomalyDetectionTask(),
]
