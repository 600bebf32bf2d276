"""Scikit-learn estimators for images, the graders built from them, and their evaluation."""

from qsvd.datasets import read_dataset
from qsvd.images.picture import Picture
from qsvd.images.sources import Masked
from qsvd.learn.estimators.discriminant import KernelDiscriminant
from qsvd.learn.estimators.network import ValidatedNetwork
from qsvd.learn.estimators.plsda import PLSDA
from qsvd.learn.estimators.regression.kernel import KernelRegression
from qsvd.learn.estimators.regression.pls import PLS
from qsvd.learn.estimators.selectors import CorrelationFilter, MahalanobisSelector
from qsvd.learn.estimators.simca import SIMCA
from qsvd.learn.evaluation import compare_models, evaluate, evaluate_model
from qsvd.learn.features.fourier import FourierFeatures
from qsvd.learn.features.glcm import GLCMFeatures
from qsvd.learn.features.mia import MIAFeatures
from qsvd.learn.features.pixel import PixelFeatures
from qsvd.learn.features.score_mask import ScoreMask
from qsvd.learn.features.spectrum import SpectrumFeatures
from qsvd.learn.features.surface import ColorFeatures, SpectrumPyramid, SurfaceFeatures
from qsvd.learn.features.tiles.features import TileFeatures
from qsvd.learn.features.transformer import ImageTransformer
from qsvd.learn.features.wavelet import WaveletFeatures
from qsvd.learn.model_selection.model_comparison import ModelComparison
from qsvd.learn.pipeline.imaging.diagnosis import Diagnosis
from qsvd.learn.pipeline.imaging.drift import Drift
from qsvd.learn.preprocessing.calibration import ColorCalibration
from qsvd.learn.recipes.factory import make_grader
from qsvd.learn.serialization.model_file import load, save
from qsvd.learn.tasks.anomaly_detection.estimator import AnomalyGrader
from qsvd.learn.tasks.anomaly_detection.evaluation import AnomalyEvaluation
from qsvd.learn.tasks.classification.estimator import Grader
from qsvd.learn.tasks.classification.evaluation import Evaluation
from qsvd.learn.tasks.defect_detection.estimator import LocalGrader
from qsvd.learn.tasks.defect_detection.evaluation import DefectEvaluation
from qsvd.learn.tasks.defect_detection.regions import Defect
from qsvd.learn.tasks.defect_detection.surface_model import SurfaceModel
from qsvd.learn.tasks.regression.estimator import NumberGrader
from qsvd.learn.tasks.regression.evaluation import NumberEvaluation

__all__ = [
    "PLS",
    "PLSDA",
    "SIMCA",
    "AnomalyEvaluation",
    "AnomalyGrader",
    "ColorCalibration",
    "ColorFeatures",
    "CorrelationFilter",
    "Defect",
    "DefectEvaluation",
    "Diagnosis",
    "Drift",
    "Evaluation",
    "FourierFeatures",
    "GLCMFeatures",
    "Grader",
    "ImageTransformer",
    "KernelDiscriminant",
    "KernelRegression",
    "LocalGrader",
    "MIAFeatures",
    "MahalanobisSelector",
    "Masked",
    "ModelComparison",
    "NumberEvaluation",
    "NumberGrader",
    "Picture",
    "PixelFeatures",
    "ScoreMask",
    "SpectrumFeatures",
    "SpectrumPyramid",
    "SurfaceFeatures",
    "SurfaceModel",
    "TileFeatures",
    "ValidatedNetwork",
    "WaveletFeatures",
    "compare_models",
    "evaluate",
    "evaluate_model",
    "load",
    "make_grader",
    "read_dataset",
    "save",
]
