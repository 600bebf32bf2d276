"""``qsvd predict``"""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Exit, Option

from qsvd.cli import options
from qsvd.cli.defects import DefectTable, parse_pixel_size
from qsvd.cli.drift_monitor import DriftMonitor
from qsvd.cli.image_rows import stream_image_rows, write_image_rows
from qsvd.cli.models import hash_model, load_grader
from qsvd.cli.output import print_stderr
from qsvd.cli.overwriting import DIAGNOSTIC_COLUMNS, check_output

if TYPE_CHECKING:
    from qsvd.cli.maps import MapWriter
    from qsvd.images.sources import ImageLike


def run_predict(
    model: Annotated[Path, Argument(metavar="MODEL", help="A file from `qsvd train`.")],
    paths: Annotated[
        list[Path],
        Argument(
            metavar="PATH",
            help="Images, directories, or tables with a file column; or - for paths on standard "
            "input, each optionally followed by a tab and a mask.",
        ),
    ],
    output: options.CsvOutput = None,
    maps: Annotated[
        Path | None,
        Option(metavar="DIRECTORY", help="Write each image's defect map here, with an overlay."),
    ] = None,
    defects: Annotated[
        Path | None,
        Option(metavar="FILE.csv", help="Write a row for each defect: its type, box and size."),
    ] = None,
    pixel_size: Annotated[
        str | None,
        Option(metavar="MM", help="The side of a pixel, to measure --defects in millimetres."),
    ] = None,
    diagnostics: Annotated[
        bool,
        Option("--diagnostics", help="Add the novelty score, its cause and the model's hash."),
    ] = False,
    catch: options.Catch = None,
    false_positive_rate: options.FalsePositiveRate = None,
    columns: options.Columns = None,
    jobs: options.Jobs = None,
) -> None:
    """Grade images, and print CSV.

    A bad image is named on standard error, the rest are graded, and the exit status is 1. From
    20 images on, a change of the imaging is reported there too.
    """
    from qsvd.cli.maps import MapWriter, find_common_directory

    is_streaming = Path("-") in paths
    if is_streaming and (len(paths) > 1 or output is not None):
        raise ValueError(
            "With the PATH '-', image paths come from standard input and rows go to standard "
            "output. Give no other PATH and no -o."
        )
    if pixel_size is not None and defects is None:
        raise ValueError("--pixel-size applies only to --defects. Add --defects FILE.csv.")
    if defects and output and defects.resolve() == output.resolve():
        raise ValueError(f"-o and --defects both name {output}. Give two different files.")
    millimeters = None if pixel_size is None else parse_pixel_size(pixel_size)
    grader = load_grader(model, options.parse_rates(catch, false_positive_rate), jobs)
    if (maps or defects) and not hasattr(grader, "inspect_images"):
        raise ValueError("This model has no defect maps. Train one with --recipe local or anomaly.")
    datasets = [] if is_streaming else load_inputs(paths, columns, grader.task.target)
    input_paths = [model, *(path for dataset in datasets for path in dataset.list_files())]
    check_output(output, input_paths, "table of predictions")
    check_output(defects, input_paths, "table of defects")
    images, writer = [image for dataset in datasets for image in dataset.images], None
    if maps:
        root = Path.cwd() if is_streaming else find_common_directory(paths, images)
        writer = MapWriter(grader, maps, root)
    table = DefectTable(defects, millimeters, is_streaming) if defects else None
    observe = partial(_inspect_images, grader, writer, table)
    header, monitor = grader.get_output_columns(), DriftMonitor(grader, is_streaming)
    digest = hash_model(model) if diagnostics else None
    header += DIAGNOSTIC_COLUMNS if diagnostics else ()
    format_row = partial(_format_row, grader, monitor, digest)
    if is_streaming:
        stream_image_rows(header, observe, format_row)
    else:
        results = _report_after(observe(images), monitor)
        write_image_rows(output, header, images, results, lambda _, x: format_row(x))
    if writer and writer.failure_count:
        print_stderr(f"The maps of {writer.failure_count} of the images could not be written.")
        raise Exit(1)


def _format_row(
    grader: Any, monitor: DriftMonitor, model_digest: str | None, observation: Any
) -> list[object]:
    """Pass ``observation`` to ``monitor`` and return its cells; with a digest, diagnostics too."""
    monitor.add(observation)
    cells = list(grader.format_prediction(observation.prediction))
    if model_digest is not None:
        score, cause = grader.diagnose_observation(observation)
        cells += [f"{score:.4f}", cause or "", model_digest]
    return cells


def _report_after(results: Iterator[Any], monitor: DriftMonitor) -> Iterator[Any]:
    yield from results
    monitor.report()


def _inspect_images(
    grader: Any,
    writer: "MapWriter | None",
    table: DefectTable | None,
    images: "Sequence[ImageLike]",
) -> Iterator[Any]:
    """Yield each image's `Observation` or error, after writing its map and its defects."""
    from qsvd.cli.maps import make_absolute
    from qsvd.images.errors import ImageError
    from qsvd.images.sources import get_image_path

    if not (writer or table):
        yield from grader.observe_images(images)
        return
    repeat_counts: Counter[Path] = Counter()
    for image, result in zip(images, grader.observe_images(images, with_map=True), strict=True):
        has_failed, path = isinstance(result, ImageError), get_image_path(image)
        inspection: Any = has_failed or grader.make_inspection(result.prediction, result.extra)
        if writer and path:
            repeat_counts[key := make_absolute(Path(path))] += 1
            writer.write(image, None if has_failed else inspection.defect_map, repeat_counts[key])
        if table and path and not has_failed:
            table.add(path, inspection)
        yield result
    if table:
        table.finish()


def load_inputs(paths: list[Path], columns: list[str] | None, target: str) -> list[Any]:
    """Return a `Dataset` for each path, including images that a directory's label table omits."""
    from qsvd.datasets import Dataset
    from qsvd.datasets.tables import TABLE_SUFFIXES

    suffixes = {*TABLE_SUFFIXES, ".json"}
    image_paths = [p for p in paths if not (p.is_dir() or p.suffix.lower() in suffixes)]
    if image_paths:
        print_stderr(Dataset([*image_paths], []).summary())
    single_images = set(image_paths)
    return [
        Dataset([path], [""])
        if path in single_images
        else options.load_dataset(path, columns, target, labelled=False, unlisted=True)
        for path in paths
    ]
