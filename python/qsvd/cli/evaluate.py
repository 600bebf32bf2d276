"""``qsvd evaluate``"""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Context, Option

from qsvd.cli import options
from qsvd.cli.grader_options import GraderOptions, add_grader_options
from qsvd.cli.models import load_grader
from qsvd.cli.output import print_json, print_stderr, print_stdout, print_table, show_progress
from qsvd.cli.overwriting import check_output

if TYPE_CHECKING:
    from qsvd.learn.model_selection.model_comparison import ModelComparison
    from qsvd.learn.model_selection.results import BaseEvaluation
    from qsvd.learn.model_selection.sections import Table

# The parameters of `run_evaluate` that apply to a saved model. The others describe training.
_SCORING_PARAMETERS = {
    *("data", "model_paths", "include_test", "columns"),
    *("catch", "false_positive_rate", "jobs", "as_json", "report"),
}


@add_grader_options()
def run_evaluate(
    data: options.Data,
    grader_options: GraderOptions,
    model_paths: Annotated[
        list[Path] | None,
        Option(
            "--model",
            metavar="MODEL",
            help="Score this saved model, in place of training. Repeat it to compare models.",
        ),
    ] = None,
    folds: options.Folds = None,
    holdout: Annotated[
        bool, Option("--holdout", help="Split once, 60/20/20, in place of cross-validating.")
    ] = False,
    test: Annotated[
        Path | None, Option(metavar="DATA", help="Train on the first set, and score on this one.")
    ] = None,
    include_test: options.IncludeTest = False,
    as_json: options.Json = False,
    report: Annotated[
        Path | None, Option(metavar="FILE.html", help="Write a report that works offline.")
    ] = None,
    columns: options.Columns = None,
    context: Context = None,  # type: ignore[assignment]  # Typer does not accept `Context | None`.
) -> None:
    """Score a recipe on images that it was not trained on, or score saved models."""
    from qsvd.learn import evaluate

    if model_paths:
        _reject_training_options(context)
        _evaluate_models(model_paths, data, grader_options, columns, include_test, as_json, report)
        return
    grader, recipe = grader_options.build_grader(), grader_options.recipe
    dataset = options.load_dataset(data, columns, grader.task.target, include_test=include_test)
    test_set = test and options.load_dataset(test, columns, grader.task.target)
    input_paths = [
        grader_options.chart,
        *dataset.list_files(),
        *(test_set.list_files() if test_set else ()),
    ]
    check_output(report, input_paths, "report")
    with show_progress():
        result = evaluate(grader, dataset, folds=folds, holdout=holdout, test=test_set)
    grader_options.print_white_level(result.grader.white_)
    print_text = partial(_print_result, f"Recipe {recipe}", result)
    title = f"{data.resolve().name}, recipe {recipe}"
    _write_outputs(result, {"recipe": recipe}, print_text, as_json, report, title)


def _reject_training_options(context: Context) -> None:
    names = [
        parameter.opts[0]
        for parameter in context.command.params
        if parameter.name not in _SCORING_PARAMETERS
        and (source := context.get_parameter_source(parameter.name or ""))
        and source.name == "COMMANDLINE"
    ]
    if names:
        raise ValueError(
            f"--model scores a saved model without training, so omit {', '.join(names)}."
        )


def _evaluate_models(
    model_paths: list[Path],
    data: Path,
    grader_options: GraderOptions,
    columns: list[str] | None,
    include_test: bool,
    as_json: bool,
    report: Path | None,
) -> None:
    from qsvd.learn.evaluation import check_models, compare_models, evaluate_model

    rates = options.parse_rates(grader_options.catch, grader_options.false_positive_rate)
    graders = {}
    for number, path in enumerate(model_paths, 1):
        name = f"{path} ({number})" if str(path) in graders else str(path)
        graders[name] = load_grader(path, rates, grader_options.jobs)
    check_models(graders)
    name, grader = next(iter(graders.items()))
    dataset = options.load_dataset(data, columns, grader.task.target, include_test=include_test)
    check_output(report, [*model_paths, *dataset.list_files()], "report")
    with show_progress():
        if len(graders) == 1:
            result, json_fields = evaluate_model(grader, dataset), {"model": name}
            print_text = partial(_print_result, f"Model {name}", result)
        else:
            result, json_fields = compare_models(graders, dataset), {}
            print_text = partial(_print_comparison, result)
    title = f"{data.resolve().name}, {' against '.join(path.name for path in model_paths)}"
    _write_outputs(result, json_fields, print_text, as_json, report, title)


def _write_outputs(
    result: "BaseEvaluation | ModelComparison",
    json_fields: dict[str, Any],
    print_text: Callable[[], None],
    as_json: bool,
    report: Path | None,
    title: str,
) -> None:
    # Write the report before printing, which raises an error if standard output is closed. If
    # writing the report fails, the scores are still printed.
    try:
        if report is not None:
            from qsvd.report.page import write_report

            with show_progress():
                write_report(result, report, title)
            print_stderr(f"Wrote {report}.")
    finally:
        if as_json:
            print_json(json_fields | result.summary())
        else:
            print_text()


def _print_comparison(comparison: "ModelComparison") -> None:
    print_stdout(comparison.describe_method())
    _print_tables([comparison.build_table()])
    for name, result in comparison.evaluations.items():
        if sentences := result.format_secondary_metrics():
            print_stdout("\n  ".join([f"\n{name}:", *sentences]))
    conclusions = map(comparison.describe_difference, comparison.differences)
    for message in (*conclusions, *comparison.get_warnings()):
        print_stdout(f"\n{message}")


def _print_tables(tables: "list[Table]") -> None:
    for table in tables:
        print_stdout(f"\n{table.caption}".rstrip())
        print_table(table.header, table.rows)


def _print_result(heading: str, result: "BaseEvaluation") -> None:
    from qsvd.learn.model_selection.controls import CONTROL_TITLES

    (score, interval), baseline = result.format_primary(), result.plan.baseline.description
    controls = [f"{CONTROL_TITLES[n]} {result.format_score(s)}" for n, s in result.controls.items()]
    primary = f"{result.primary_name}: {score} (95% interval {interval}; {baseline})"
    lines = [
        f"{heading}: {result.describe_method()}\n",
        *([] if score == "-" else [primary]),
        *result.format_secondary_metrics(),
        f"Flagged as unfamiliar: {result.unfamiliar:.1%}",
    ]
    if controls and score != "-":
        lines.append(f"Controls, each alone: {', '.join(controls)}")
    if result.by_length:
        scores = (
            f"{n}: {result.format_score(m.primary_metric)}" for n, m in result.by_length.items()
        )
        lines.append(f"By the number of features: {', '.join(scores)}")
    if result.selected and result.parts:
        lines.append(f"Selected features: {', '.join(result.selected)}")
    elif result.selected:
        counts = (f"{name} ({count})" for name, count in result.selected.items())
        lines.append(f"Selected features (folds): {', '.join(counts)}")
    print_stdout("\n".join(lines))
    _print_tables(result.build_tables() + result.build_suspect_tables())
    for message in result.warnings():
        print_stdout(f"\n{message}")
