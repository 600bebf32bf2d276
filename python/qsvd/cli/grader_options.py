"""The options that describe a grader, which several commands share."""

import inspect
import json
from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from qsvd.cli.options import Catch, FalsePositiveRate, Jobs, parse_rates
from qsvd.cli.output import print_stderr

if TYPE_CHECKING:
    from qsvd.learn.pipeline.estimator import ImageEstimator

Command = Callable[..., None]


@dataclass(frozen=True)
class GraderOptions:
    """The options that configure a grader. Each field is one command-line option."""

    recipe: Annotated[
        str,
        Option(
            metavar="NAME",
            help="default, valous, local, anomaly, glcm, pixels, mia, fourier or wavelet.",
        ),
    ] = "default"
    target: Annotated[
        str,
        Option(
            metavar="TYPE",
            help="class, or number if the labels are measurements or ordered grades.",
        ),
    ] = "class"
    select: Annotated[
        int | None, Option(metavar="N", help="Use only N named features, selected in training.")
    ] = None
    good: Annotated[
        str | None, Option(metavar="NAME", help="The class without defects; good by default.")
    ] = None
    catch: Catch = None
    false_positive_rate: FalsePositiveRate = None
    tile: Annotated[
        int | None,
        Option(metavar="PIXELS", help="The tile side of the recipe valous; 256 by default."),
    ] = None
    assignments: Annotated[
        list[str] | None,
        Option("--set", metavar="NAME=VALUE", help="A parameter of the recipe. May be repeated."),
    ] = None
    chart: Annotated[
        Path | None,
        Option(
            "--calibration",
            metavar="CHART.csv",
            help="Map colours to sRGB first, by a chart with the columns measured_r, measured_g, "
            "measured_b, reference_r, reference_g and reference_b.",
        ),
    ] = None
    degree: Annotated[
        int,
        Option(
            "--calibration-degree",
            metavar="N",
            min=1,
            max=3,
            help="The degree of the colour polynomial.",
        ),
    ] = 2
    foreground: Annotated[
        bool, Option("--foreground", help="Measure only the specimen, not its plain background.")
    ] = False
    scale: Annotated[
        float, Option(metavar="X", help="Resample each image first: 0.5 halves its sides.")
    ] = 1.0
    white: Annotated[
        int | None,
        Option(metavar="LEVEL", help="White in 16-bit images, such as 4095. Inferred by default."),
    ] = None
    jobs: Jobs = None

    def build_grader(self) -> "ImageEstimator[Any]":
        """Return the untrained grader. An invalid option raises before any image is read."""
        from qsvd.learn.recipes.factory import build_recipe, get_recipe_defaults

        defaults = get_recipe_defaults(self.recipe)
        params = dict(_parse_assignment(text, defaults) for text in self.assignments or [])
        shortcuts = {"tile": self.tile, "good": self.good} | parse_rates(
            self.catch, self.false_positive_rate
        )
        params |= {name: value for name, value in shortcuts.items() if value is not None}
        calibration = self.chart and _fit_calibration(self.chart, self.degree)
        grader = build_recipe(self.recipe, params, self.jobs, self.target, self.select)
        grader.set_params(
            calibration=calibration, foreground=self.foreground, scale=self.scale, white=self.white
        )
        grader.make_extractor()
        return grader

    def print_white_level(self, white: int) -> None:
        """Print ``white``, the pixel value inferred to mean full intensity in 16-bit images.

        Print nothing if --white is given, or if ``white`` is the full range, 65535.
        """
        if self.white is None and white < 2**16 - 1:
            print_stderr(f"White is {white} in the 16-bit images. Use --white for another level.")


def add_grader_options(exclude: Collection[str] = ()) -> Callable[[Command], Command]:
    """Replace a command's parameter ``grader_options`` by the fields of `GraderOptions`."""
    fields = inspect.signature(GraderOptions).parameters
    added = {name: parameter for name, parameter in fields.items() if name not in exclude}

    def decorate(command: Command) -> Command:
        parameters = [
            parameter.replace(kind=inspect.Parameter.KEYWORD_ONLY)
            for own in inspect.signature(command).parameters.values()
            for parameter in (added.values() if own.name == "grader_options" else [own])
        ]

        @wraps(command)
        def run_command(**arguments: Any) -> None:
            values = {name: arguments.pop(name) for name in added if name in arguments}
            command(grader_options=GraderOptions(**values), **arguments)

        vars(run_command)["__signature__"] = inspect.Signature(parameters)
        run_command.__annotations__ = {p.name: p.annotation for p in parameters}
        return run_command

    return decorate


def _fit_calibration(chart_path: Path, degree: int) -> Any:
    from qsvd.datasets.charts import read_chart
    from qsvd.learn.preprocessing.calibration import ColorCalibration
    from qsvd.learn.preprocessing.chart_checks import PatchError

    measured, reference, locations = read_chart(chart_path)
    try:
        calibration = ColorCalibration(measured, reference, degree).fit()
    except PatchError as error:
        raise ValueError(f"{locations[error.index]} {error.reason}") from None
    print_stderr(
        f"The calibration fits its chart within {calibration.error_:.1f} grey levels (rms)."
    )
    return calibration


def _parse_assignment(text: str, defaults: dict[str, Any]) -> tuple[str, Any]:
    """Parse NAME=VALUE, with VALUE as JSON if possible.

    Any other VALUE stays a string, or is split into a list if ``defaults[NAME]`` is a tuple.
    """
    name, separator, value = text.partition("=")
    if not separator:
        raise ValueError(f"--set {text} has no value. Write it as NAME=VALUE.")
    name = name.strip().replace("-", "_")
    if name == "good":  # A class name stays a string, even if it is "null" or "1e3".
        return name, value
    try:
        return name, json.loads(value.lower())
    except ValueError:
        is_list = isinstance(defaults.get(name), tuple)
        return name, value.replace(",", " ").split() if is_list else value
