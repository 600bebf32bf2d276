"""``qsvd features``"""

from pathlib import Path
from typing import Annotated

from typer import Context, Option

from qsvd.cli import options
from qsvd.cli.grader_options import GraderOptions, add_grader_options
from qsvd.cli.image_rows import write_image_rows
from qsvd.cli.overwriting import check_output


@add_grader_options(exclude=("select", "good", "catch", "false_positive_rate"))
def run_features(
    context: Context,
    data: options.Data,
    grader_options: GraderOptions,
    model: Annotated[
        Path | None,
        Option("--model", metavar="MODEL", help="Print the features that this model uses."),
    ] = None,
    output: options.CsvOutput = None,
    columns: options.Columns = None,
) -> None:
    """Print a recipe's or a model's features as CSV.

    The images need no labels. A bad image is named on standard error, and the exit status is 1.
    """
    from qsvd.learn import load
    from qsvd.learn.data.image_mapping import map_images

    if model is not None:
        _reject_grader_options(context)
    grader = grader_options.build_grader() if model is None else load(model)
    dataset = options.load_dataset(data, columns, grader.task.target, labelled=False)
    check_output(output, [grader_options.chart, model, *dataset.list_files()], "table of features")
    if model is None:
        extractor, selected = grader.make_extractor().fit(dataset.images), None
        grader_options.print_white_level(extractor.white)
    else:
        extractor, selected = grader.extractor_, grader.selected_features()
    indices = {name: index for index, name in enumerate(extractor.features.feature_names())}
    shown_indices = [indices[name] for name in selected or indices]
    sources = extractor.preprocess_lazily(dataset.images)
    write_image_rows(
        output,
        ["label", *(selected or indices)],
        dataset.images,
        map_images(extractor.extract_record, sources, grader_options.jobs, on_error="yield"),
        lambda index, record: [dataset.labels[index], *record.features[shown_indices].tolist()],
    )


def _reject_grader_options(context: Context) -> None:
    for option in context.command.params:
        name = option.name or ""
        is_set = (context.params.get(name) or None) != (option.default or None)
        if is_set and name != "jobs" and hasattr(GraderOptions, name):
            raise ValueError(f"--model has its own parameters. Leave out {option.opts[0]}.")
