"""``qsvd train``"""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from qsvd.cli import options
from qsvd.cli.grader_options import GraderOptions, add_grader_options
from qsvd.cli.info import describe_mask
from qsvd.cli.output import print_stdout, show_progress
from qsvd.cli.overwriting import check_output

if TYPE_CHECKING:
    from qsvd.learn.pipeline.estimator import ImageEstimator


@add_grader_options()
def run_train(
    data: options.Data,
    output: Annotated[Path, Option("--output", "-o", metavar="MODEL", help="The file to write.")],
    grader_options: GraderOptions,
    include_test: options.IncludeTest = False,
    columns: options.Columns = None,
) -> None:
    """Train a grader and save it.

    A test or held-out subset is excluded.
    """
    from qsvd.learn import save
    from qsvd.learn.data.sample_set import SampleSet
    from qsvd.learn.model_selection.splits import NO_GROUPS_WARNING

    grader = grader_options.build_grader()
    whole = options.load_dataset(data, columns, grader.task.target, include_test=include_test)
    check_output(output, [grader_options.chart, *whole.list_files()], "model")
    dataset = whole.training_part()
    excluded_count = len(whole.images) - len(dataset.images)
    if excluded_count and len(set(dataset.labels)) < grader.task.min_label_count:
        labels = f"only the label {dataset.labels[0]!r}" if dataset.labels else "no images"
        raise ValueError(
            f"Outside its held-out subset, {data} has {labels}. To train on that subset too, add "
            "--include-test; the subset can then no longer be used to evaluate the model."
        )
    with show_progress():
        grader.fit_samples(SampleSet.from_dataset(grader.task.parse_targets, dataset))
    directory = data.resolve() if data.is_dir() else data.resolve().parent
    name = directory.name if data.is_dir() else f"{directory.name}/{data.name}"
    grader.provenance_ = grader.provenance_ and replace(grader.provenance_, dataset=name)
    save(grader, output)
    grader_options.print_white_level(grader.white_)
    for line in _describe_training(grader, excluded_count):
        print_stdout(line)
    if not dataset.groups:
        print_stdout(NO_GROUPS_WARNING)
    print_stdout(f"Wrote {output}.")


def _describe_training(grader: "ImageEstimator[Any]", excluded_count: int) -> Iterator[str]:
    summary = grader.describe_training()
    yield f"Trained on {summary.image_count} images {summary.targets}."
    if excluded_count:
        yield f"Left out the {excluded_count} held-out images. --include-test trains on them too."
    if mask := describe_mask(grader):
        yield f"Mask: {mask}."
    yield f"{summary.metric_name} in training's inner folds: {summary.score}"
    if selected := grader.selected_features():
        yield "Selected features:"
        yield from (f"  {name}: {grader.features_.describe(name)}" for name in selected)
    if dropped := [name for name in grader.degradations if name not in grader.degradations_]:
        yield grader.task.format_augmentation_warning(dropped)
    yield from summary.notes
