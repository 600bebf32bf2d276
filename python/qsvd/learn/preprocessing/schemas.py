"""The model file schemas of the preprocessors."""

from qsvd.learn.preprocessing.calibration import ColorCalibration
from qsvd.learn.preprocessing.specimen import Foreground
from qsvd.learn.preprocessing.training_mask import TrainingMask
from qsvd.learn.preprocessing.white_level import WhiteLevel
from qsvd.learn.schema.fields import CONSTANT, declare_primitives, declare_state
from qsvd.learn.schema.steps import Schema
from qsvd.learn.schema.values import Array, DictOf, ListOf, Nullable, Number, Primitive

TRAINING_MASKS = {
    "training_mask": Schema(
        TrainingMask,
        state=declare_state(
            is_required=Primitive(),
            packed_mask=Nullable(Array("", "", kinds="u")),
            frame_shape=Nullable(ListOf(Number(int, 1))),
        ),
    )
}
WHITE_LEVELS = {
    "white_level": Schema(
        WhiteLevel,
        declare_primitives("white"),
        state=declare_state(
            white=Number(int, 1, 65535), least_white=("min_white_", Number(int, 0, 65535))
        ),
    )
}
FOREGROUNDS = {
    "backdrop_watershed": Schema(
        Foreground,
        constants={"numbers": ("constants", DictOf(CONSTANT))} | declare_primitives("is_convex"),
    )
}
CALIBRATIONS = {
    "color_polynomial": Schema(
        ColorCalibration,
        declare_primitives("degree"),
        state=declare_state(
            measured=Array("patches", "colors"),
            reference=Array("patches", "colors"),
            coefficients=Array("terms", "colors"),
            error=Number(),
        ),
    )
}
