"""Upgrades the manifest of an earlier format version to the current one, a version at a time.

A migration uses only JSON data and arrays, and contains every constant that it needs. A released
migration is never changed.
"""

from collections.abc import Callable
from copy import deepcopy
from typing import Any

import numpy as np

from qsvd.learn.schema.values import Arrays

_FAMILIES_1 = {
    **{"filter_floor_divisor": 10, "pattern_floor_divisor": 4, "pattern_contrast": 0.7},
    **{"palette_gain": 0.6, "palette_knee": 30, "dark_luma": 16},
}
_SURFACE_1 = {"families": _FAMILIES_1}
_STRETCH_1 = {"stretch_tail": 0.01}
_SPECTRAL_1 = {**_STRETCH_1, "rounding_power": 1 / (12 * 255**2)}
_FOURIER_1 = {
    **{"lowest": 1 / 64, "highest": 1 / 2, "longest_segment": 256, "shortest_transform": 128},
    **{"border_side": 9, "border_power": 4},
}
# Maps each class name in format 1 to its "kind" tag in format 2, and to the constants that were
# hard-coded in that class, which format 2 stores in the file.
_KINDS_1: dict[str, tuple[str, dict[str, Any]]] = {
    "Grader": ("grader_of_classes", {}),
    "ColorCalibration": ("color_polynomial", {}),
    "SurfaceFeatures": ("surface", _SURFACE_1),
    "SpectrumPyramid": ("spectrum_pyramid", _SURFACE_1),
    "ColorFeatures": ("color", _SURFACE_1),
    "SpectrumFeatures": ("tile_spectrum", {"least_value": 1e-9}),
    "GLCMFeatures": ("cooccurrence", _STRETCH_1),
    "PixelFeatures": ("pixels", _STRETCH_1),
    "MIAFeatures": ("score_histogram", _STRETCH_1),
    "ScoreMask": ("polygon", {}),
    "FourierFeatures": ("power_spectrum", _SPECTRAL_1 | _FOURIER_1),
    "WaveletFeatures": ("wavelet_energy", _SPECTRAL_1 | {"border_power": 8}),
    "KernelDiscriminant": ("kernel_discriminant", {"linear_ridge": 0.5, "kernel_ridge": 4}),
    "Whitening": ("whitening", {"knee": 2}),
    "Familiarity": ("nearest_class", {"ridge": 0.3, "offset": 1}),
    "PLSDA": ("pls_discriminant", {}),
    "SIMCA": ("class_subspaces", {}),
    "ValidatedNetwork": ("perceptron", {}),
    "MahalanobisSelector": ("pair_selection", {}),
    "CorrelationFilter": ("decorrelation", {}),
    "MinMaxScaler": ("range_scaling", {}),
    "StandardScaler": ("standard_scaling", {}),
}
# Maps format 1 attribute names to format 2 keys; None drops the attribute. The key of an unlisted
# attribute is its name without the trailing underscore.
_KEYS_1 = {
    **{"n_jobs": None, "measured": None, "reference": None, "powers_": None},
    **{"feature_names_in_": None},
    **{"Grader.features": None, "Grader.classifier": None, "Grader.calibration": None},
    **{"familiarity_": "novelty", "MIAFeatures.loadings_": "filters", "support_": "kept"},
    **{"n_features_in_": "inputs", "n_components": "components", "n_components_": "components"},
    **{"x_rotations_": "rotations", "y_loadings_": "slopes", "x_weights_": "directions"},
    **{"x_loadings_": "loadings", "x_scores_": "scores", "vip_": "importance"},
    **{"cv_accuracy_": "accuracies", "random_state": "seed", "feature_range": "range"},
    **{"min_": "offset", "with_mean": "centre", "with_std": "divide"},
}


def _upgrade_format_1(node: Any, arrays: Arrays, is_setting: bool = False) -> Any:
    """Upgrade ``node`` from format 1, which stored type tags and Python names, to format 2."""
    match node:
        case list(items) | {"tuple": items} | {"objects": items}:
            return [_upgrade_format_1(item, arrays, is_setting) for item in items]
        case {"array": name} if is_setting:
            return arrays[name].tolist()
        case {"pipeline": steps}:
            pairs = [
                [n, None if s == "passthrough" else _upgrade_format_1(s, arrays)] for n, s in steps
            ]
            return {"kind": "pipeline", "settings": {"steps": pairs}}
        case {"estimator": [name, {"dict": parameters}, {"dict": attributes}]}:
            kind, constants = _KINDS_1[name]
            step: dict[str, Any] = {"kind": kind, "constants": constants}
            for section, fields in (("settings", parameters), ("state", attributes)):
                keys = {
                    f: _KEYS_1.get(f"{name}.{f}", _KEYS_1.get(f, f.rstrip("_"))) for f in fields
                }
                step[section] = {
                    key: _upgrade_format_1(fields[field], arrays, section == "settings")
                    for field, key in keys.items()
                    if key
                }
            return step
    return node


_FAMILIES_2 = {"neighbourhood": 20, "palette_power": 0.5, "palette_trace": 1e-12}


def _upgrade_format_2(node: Any, arrays: Arrays) -> Any:
    """Upgrade ``node`` to format 3, adding the fields that format 2 did not store.

    Format 2 implied white=65535 and frame_statistics=True, and had no ``training_``.
    """
    state = dict(node["state"])
    features, calibration = state.pop("features"), state.pop("calibration")
    if features["kind"] in ("surface", "spectrum_pyramid", "color"):
        features = features | {
            "settings": {**features.get("settings", {}), "frame_statistics": True},
            "constants": {
                "families": features["constants"]["families"] | _FAMILIES_2,
                "block_significance": 5,
            },
        }
    white = {
        "kind": "white_level",
        "settings": {"white": 65535},
        "state": {"white": 65535, "least_white": 0},
    }
    preparations = {"white": white} | ({"calibration": calibration} if calibration else {})
    parts = {"scale": 1, "preparations": preparations, "features": features}
    added: dict[str, Any] = {
        "extractor": {"kind": "extractor", "settings": parts},
        "training": None,
    }
    added["classifier"] = _add_equal_priors(state["classifier"], arrays)
    novelty = state["novelty"]  # The values below disable the checks that format 2 lacked.
    added["novelty"] = novelty | {
        "constants": novelty["constants"] | {"noisy_area": 1, "most_allowance": 1},
        "state": novelty["state"] | {"area": 1, "least_detail": 0, "most_misfit": 1},
    }
    return node | {"state": state | added}


def _add_equal_priors(step: Any, arrays: Arrays) -> Any:
    match step:
        case {"kind": "pipeline", "settings": {"steps": steps}}:
            pairs = [[name, _add_equal_priors(inner, arrays)] for name, inner in steps]
            return step | {"settings": {"steps": pairs}}
        case {"kind": "kernel_discriminant", "state": state}:
            arrays["equal_priors"] = np.zeros(arrays[state["coefficients"]["array"]].shape[1])
            return step | {"state": state | {"log_priors": {"array": "equal_priors"}}}
    return step


def _upgrade_format_3(node: Any, arrays: Arrays) -> Any:
    """Upgrade ``node`` to format 4, setting "parts" to None.

    None means every feature family at every pyramid level, which format 3 always computed.
    """
    node = deepcopy(node)
    features = node["state"]["extractor"]["settings"]["features"]
    if features["kind"] in ("surface", "spectrum_pyramid", "color"):
        features["state"] = {"parts": None}
    return node


def _upgrade_format_4(node: Any, arrays: Arrays) -> Any:
    """Upgrade ``node`` to format 5, adding a `TrainingMask` step that requires no mask."""
    node = deepcopy(node)
    node["state"]["extractor"]["settings"]["preparations"]["mask"] = {
        "kind": "training_mask",
        "state": {"is_required": False, "packed_mask": None, "frame_shape": None},
    }
    return node


def _upgrade_format_5(node: Any, arrays: Arrays) -> Any:
    """Upgrade ``node`` to format 6, without held-out scores, a surface model or a map refiner."""
    node = deepcopy(node)
    settings, state = node["settings"], node["state"]
    state["novelty"]["state"] |= {"min_brightness": 0, "max_brightness": 1e6}
    if node["kind"] == "grader_of_classes":
        classes = state["classes"]
        labels = classes if isinstance(classes, list) else arrays[classes["array"]].tolist()
        names = [str(label).casefold() for label in labels]
        good_index = names.index("good") if names.count("good") == 1 else None
        settings |= {"good": None, "catch": None}
        state |= {"good": good_index, "threshold": None, "false_alarms": None}
    if node["kind"] == "grader_of_defects":
        state |= {"surface_model": None, "anomaly_threshold": 0, "refiner": None}
    if node["kind"] in ("grader_of_classes", "grader_of_defects"):
        settings["false_positive_rate"], state["held_out_scores"] = None, None
    return node


def _upgrade_format_6(node: Any, arrays: Arrays) -> Any:
    """Upgrade ``node`` to format 7, without an imaging model, a reference model or a provenance."""
    node = deepcopy(node)
    state, novelty = node["state"], node["state"]["novelty"]
    state |= {"reference": None, "provenance": None}
    correction = {
        "median_area": novelty["state"].pop("area"),
        "noise_area": novelty["constants"].pop("noisy_area"),
        "max_factor": novelty["constants"].pop("most_allowance"),
    }
    novelty["state"]["area_correction"] = {"kind": "area_correction", "settings": correction}
    novelty["state"]["imaging"] = None
    if foreground := state["extractor"]["settings"]["preparations"].get("foreground"):
        foreground["constants"]["is_convex"] = False
    if "intervals" in state:
        state["intervals"]["constants"]["has_open_ends"] = False
    return node


# Entry k upgrades the grader's node from version k + 1 to version k + 2.
MIGRATIONS: list[Callable[[Any, Arrays], Any]] = [
    _upgrade_format_1,
    _upgrade_format_2,
    _upgrade_format_3,
    _upgrade_format_4,
    _upgrade_format_5,
    _upgrade_format_6,
]
