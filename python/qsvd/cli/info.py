"""``qsvd info``"""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument

from qsvd._config import get_config, show_config
from qsvd.cli import options
from qsvd.cli.models import hash_model
from qsvd.cli.output import escape_controls, print_json, print_stdout

if TYPE_CHECKING:
    from qsvd.learn.pipeline.estimator import ImageEstimator


def run_info(
    model: Annotated[
        Path | None, Argument(metavar="[MODEL]", help="A file from `qsvd train`.")
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Describe a model, or the installation.

    Without a model, print the version and the instruction set in use.
    """
    if model is None and not as_json:
        show_config()
        return
    rows = get_config() if model is None else _describe_file(model)
    if as_json:
        print_json({re.sub(r"\W+", "_", name.lower()): value for name, value in rows.items()})
        return
    for name, value in rows.items():
        text = "not recorded" if value is None else value
        if isinstance(value, dict):
            text = ", ".join(f"{key} {item}" for key, item in value.items())
        print_stdout(f"{name + ':':<18}{escape_controls(text)}")


def _describe_file(model_path: Path) -> dict[str, object]:
    from qsvd.learn.serialization.model_file import load_with_metadata

    grader, format_version, written_by = load_with_metadata(model_path)
    provenance, imaging = grader.provenance_, grader.novelty_.imaging_
    frame_size = None
    if imaging is not None:
        height, width = map(int, imaging.frame_sides_[1])
        frame_size = {"width": width, "height": height}
    return {
        "file": f"format {format_version}, written by {written_by}",
        **_describe_model(grader),
        "sha256": hash_model(model_path),
        "training date": provenance and provenance.date,
        "data set": provenance and provenance.dataset,
        "frame size": frame_size,
    }


def describe_mask(grader: "ImageEstimator[Any]") -> str:
    """Describe how ``grader`` treats an image without a mask; return "" if masks are optional."""
    step: Any = grader.extractor_.preprocessors["mask"]
    if step.packed_mask_ is not None:
        return "the mask that all training images share applies to each image without its own"
    return "each image needs one, as each training image had" if step.is_required_ else ""


def _describe_model(grader: "ImageEstimator[Any]") -> dict[str, object]:
    from qsvd.learn.pipeline.model_fitting import get_steps
    from qsvd.learn.pipeline.task import lowercase_initial
    from qsvd.learn.recipes.factory import identify_recipe

    calibration, summary = grader.calibration_, grader.describe_training()
    rows: dict[str, object] = {
        "recipe": identify_recipe(grader) or "none of qsvd's",
        "scale": f"{grader.scale:g}",
        "16-bit white": grader.white_,
        "mask": describe_mask(grader) or "optional",
        "foreground": "yes, the specimen alone" if grader.foreground else "no",
        "calibration": "none"
        if calibration is None
        else f"degree {calibration.degree}, {len(calibration.measured_)} patches, "
        f"within {calibration.error_:.1f} grey levels",
        "features": f"{grader.extractor_.n_features} from {_format_step(grader.features_)}",
        grader.model_parameter: ", then ".join(map(_format_step, get_steps(grader.model))),
        "augmentations": ", ".join(grader.degradations_) or "none",
    }
    if selected := grader.selected_features():
        rows["selected"] = ", ".join(selected)
    if not summary.release:
        return rows | summary.properties | {"training": "not recorded"}
    return {
        **rows,
        **summary.properties,
        "training": f"{summary.image_count} images in {summary.group_count} groups",
        "trained by": f"qsvd {summary.release}",
        "inner folds": f"{lowercase_initial(summary.metric_name)} {summary.score}",
    }


def _format_step(step: Any) -> str:
    params = (f"{k}={v!r:.80}" for k, v in step.get_params(deep=False).items() if k != "n_jobs")
    return f"{type(step).__name__}({', '.join(params)})"
