"""`fitline fit` and `fitline demo`."""

import re
import shlex
from typing import Annotated, Any

from typer import Context, Option

from fitline.cli import console
from fitline.cli.options import MODELLING, READING, Cluster, Data, Json, Target, taking
from fitline.workflow.registry import NAMES

Save = Annotated[str | None, Option("--save", metavar="MODEL", help="Save the best model.")]
Report = Annotated[str | None, Option("--report", metavar="FILE.html", help="Write a report.")]


@taking(MODELLING, READING)
def fit(
    context: Context,
    data: Data,
    target: Target,
    models: Annotated[
        list[str] | None,
        Option("--model", metavar="NAME", help=f"Only these: {', '.join(NAMES)}. May repeat."),
    ] = None,
    save: Save = None,
    report: Report = None,
    json: Json = False,
    k: Annotated[int | None, Option("--k", metavar="K", help="Fix kNN's k.")] = None,
    lambda_: Annotated[
        float | None, Option("--lambda", metavar="L", help="Fix the penalty.")
    ] = None,
    degree: Annotated[int, Option("--degree", metavar="D", help="Add powers up to this.")] = 1,
    cluster: Cluster = None,
    **options: Any,
) -> None:
    """Compare the models on rows they have not seen, and explain the best.

    \b
    Examples:
      fitline fit houses.csv --target price
      fitline fit houses.xlsx --target price --exclude id --save price.fitline
      fitline fit ads.csv --target sales --feature TV --model ols --holdout 0.2 --seed 310
    """
    from fitline.api import comparing

    with console.progress():
        result = comparing.fit(
            data,
            target,
            models=models,
            k=k,
            lambda_=lambda_,
            degree=degree,
            save=save,
            report=report,
            cluster=cluster,
            **options,
        )
    stem = re.sub(r"\W+", "-", result.best.target).strip("-")[:30] or "model"
    again = ["fitline", *context.obj, "--save", f"{stem}.fitline"]
    _finish(result, json, save, report, shlex.join(again))


def demo(save: Save = None, report: Report = None, json: Json = False) -> None:
    """Run fit on a built-in table of 442 diabetes patients.

    \b
    Example:
      fitline demo --report diabetes.html
    """
    from fitline.api import comparing

    with console.progress():
        result = comparing.demo(save=save, report=report)
    _finish(result, json, save, report, "fitline fit YOUR_FILE.csv --target COLUMN")


def _finish(result: Any, json: bool, save: str | None, report: str | None, unsaved: str) -> None:
    from fitline.views.document import Heading, Lines

    following = shlex.join(["fitline", "predict", save, "NEW_ROWS.csv"]) if save else unsaved
    console.show(result, json, [Heading("Next"), Lines([following])])
    for what, path in (f"the {result.best.name} model", save), ("the report", report):
        if path:
            console.say(f"Saved {what} to {path}.")
