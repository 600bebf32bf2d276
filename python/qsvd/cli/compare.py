"""``qsvd compare``"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Annotated, TypeVar

from typer import Option

from qsvd.cli import options
from qsvd.cli.grader_options import GraderOptions, add_grader_options
from qsvd.cli.output import print_json, print_stderr, print_stdout, show_progress, start_table

Result = TypeVar("Result")


@add_grader_options(
    exclude=("recipe", "select", "catch", "false_positive_rate", "assignments", "chart", "degree")
)
def run_compare(
    data: options.Data,
    grader_options: GraderOptions,
    recipes: Annotated[
        list[str] | None,
        Option("--recipe", metavar="NAME", help="Only this recipe. May be repeated."),
    ] = None,
    folds: options.Folds = None,
    as_json: options.Json = False,
    columns: options.Columns = None,
) -> None:
    """Score every recipe on the same folds, beside mean colour alone."""
    from qsvd.learn.model_selection.arguments import configure_split
    from qsvd.learn.model_selection.comparison import compare_estimators
    from qsvd.learn.recipes.factory import (
        build_mean_color_grader,
        get_recipe_defaults,
        list_recipes,
    )

    shared, graders = grader_options, {}
    baseline = build_mean_color_grader(shared.jobs, shared.target)
    baseline.set_params(foreground=shared.foreground, scale=shared.scale, white=shared.white)
    for name in recipes or list_recipes(shared.target):
        tile = shared.tile if "tile" in get_recipe_defaults(name) else None
        grader = replace(shared, recipe=name, tile=tile).build_grader()
        if grader.task.target == shared.target:
            graders[name] = grader
        elif recipes:
            raise ValueError(
                f"The recipe {name} has another metric than the others, so it cannot be compared. "
                f"Use qsvd evaluate --recipe {name}."
            )
    graders["mean colour"] = baseline
    if shared.good is not None:
        baseline.set_params(good=shared.good)
    dataset = options.load_dataset(data, columns, shared.target)
    with show_progress():
        config = configure_split(baseline.task, dataset, folds=folds)
        # Check --good against the labels now, to raise an error: `compare_estimators` skips a
        # recipe that fails instead of raising.
        baseline.check_targets(config.samples.targets)
        splits = config.read_splits(shared.jobs, shared.scale)
    for message in splits.get_warnings():
        print_stderr(message)
    results = _iterate_with_progress(compare_estimators(graders, splits))
    if as_json:
        summary = {"images": len(dataset.images), **splits.baseline.json}
        print_json(summary | {"recipes": [result.to_dict() for result in results]})
        return
    print_stdout(f"{splits.describe_samples()}; {splits.baseline.description}.\n")
    metric_name = baseline.task.evaluation_class.primary_name.lower()
    print_row = start_table(
        ["recipe", metric_name, "95% interval", "ms per image"],
        [max(map(len, graders)), len("skipped"), len("100.0% to 100.0%"), 0],
    )
    messages = []
    for name, metrics, milliseconds, skip_reason in results:
        if metrics:
            print_row([name, *metrics.format_primary(), f"{milliseconds:.2f}"])
        else:
            print_row([name, "skipped", "", ""])
            messages.append(f"\n{name} was skipped: {skip_reason}")
    for message in messages:
        print_stdout(message)


def _iterate_with_progress(results: Iterator[Result]) -> Iterator[Result]:
    """Show the progress bar only while a result is computed, so that it overwrites no row."""
    while True:
        with show_progress():
            result = next(results, None)
        if result is None:
            return
        yield result
