"""``qsvd drift``"""

import re
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from qsvd.cli import options
from qsvd.cli.image_rows import exit_on_failure
from qsvd.cli.models import hash_model, load_grader
from qsvd.cli.output import print_json, print_stderr, print_stdout, show_progress
from qsvd.cli.overwriting import check_output
from qsvd.cli.predict import load_inputs

_DRIFT_STATUS = 3


def run_drift(
    model: Annotated[Path, Argument(metavar="MODEL", help="A file from `qsvd train`.")],
    paths: Annotated[
        list[Path],
        Argument(metavar="PATH", help="Images, directories, or tables with a file column."),
    ],
    report: Annotated[
        Path | None, Option(metavar="FILE.html", help="Plot the drift over the images' order.")
    ] = None,
    as_json: options.Json = False,
    columns: options.Columns = None,
    jobs: options.Jobs = None,
) -> None:
    """Test whether the imaging has changed since training.

    If it has, print the cause and its size. The exit status is then 3.
    """
    from qsvd.images.errors import ImageError
    from qsvd.images.sources import get_image_name
    from qsvd.learn.pipeline.imaging.drift import check_drift_count, detect_batch_drift

    grader = load_grader(model, {}, jobs)
    imaging, datasets = grader.get_imaging_model(), load_inputs(paths, columns, grader.task.target)
    check_output(report, [model, *(p for data in datasets for p in data.list_files())], "report")
    images = [image for dataset in datasets for image in dataset.images]
    if (listed := list(map(get_image_name, images))) == sorted(listed):
        images.sort(key=lambda image: _pad_numbers(get_image_name(image)))
    names, observations = [], []
    with show_progress():
        for image, result in zip(images, grader.observe_images(images), strict=True):
            if isinstance(result, ImageError):
                print_stderr(result)
            else:
                names.append(get_image_name(image))
                observations.append(result._replace(extra=None))
    check_drift_count(len(observations))
    drift, digest = detect_batch_drift(imaging, observations), hash_model(model)
    unfamiliar_count = sum(observation.prediction.unfamiliar for observation in observations)
    files = [names[drift.indices[end]] for end in (0, -1)] if drift.has_drifted else [None] * 2
    lines = [drift.summarize(), f"Unfamiliar images: {unfamiliar_count} of {len(names)}."]
    if 0 < len(drift.indices) < len(names):
        lines.insert(1, "The first is {}, and the last is {}.".format(*files))
    if report is not None:
        from qsvd.report.drift import write_drift_report

        write_drift_report(report, imaging, observations, drift, lines, names, digest)
        print_stderr(f"Wrote {report}.")
    if as_json:
        fields = {name: value for name, value in drift._asdict().items() if name != "indices"}
        fields |= {"first_file": files[0], "last_file": files[1], "model_sha256": digest}
        print_json(fields | {"image_count": len(names), "unfamiliar_count": unfamiliar_count})
    else:
        print_stdout("\n".join(lines))
    if drift.has_drifted:
        raise Exit(_DRIFT_STATUS)
    exit_on_failure(len(images) - len(names), len(images))


def _pad_numbers(name: str) -> str:
    """Return a sort key in which "img9" precedes "img10"."""
    return re.sub(r"\d+", lambda match: match[0].zfill(20), name)
