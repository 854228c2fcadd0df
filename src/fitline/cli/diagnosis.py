"""The commands that look into one model: `tune`, `bias-variance` and `whatif`."""

from typing import Any

import click

from fitline.cli import console
from fitline.cli.options import (
    CLUSTER,
    DATA,
    JSON,
    MODEL_FILE,
    MODELLING,
    READING,
    TARGET,
    option,
    taking,
)
from fitline.models.registry import NAMES

_PLOT = option("--plot", "FILE", "Draw it to a .png, .svg or .pdf file.")
_VARYING = taking(
    DATA,
    TARGET,
    option("--model", "NAME", f"One of {', '.join(NAMES)}."),
    option("--k", "VALUES", "kNN's k: 9, 1,3,9 or 1:70, or with a step 5:100:5."),
    option("--lambda lambda_", "VALUES", "The penalty: 0,0.1,1, or 0.001:10 on a log scale."),
    option("--smoothing", "VALUES", "A factor on the penalties of smooth: 0.01:100."),
    option("--degree", "VALUES", "The highest power of each number: 2 or 1:8."),
    _PLOT,
    JSON,
    MODELLING,
    READING,
    CLUSTER,
)


@click.command()
@_VARYING
def tune(json: bool, **options: Any) -> None:
    """Show training and held-out error against k, λ or the degree.

    Without values it varies the model's k or λ, or else the degree.

    \b
    Examples:
      fitline tune ads.csv --target sales --model knn --k 1:70 --plot k.png
      fitline tune ads.csv --target sales --model ols --degree 1:8
    """
    from fitline.api import diagnosing

    _run(diagnosing.tune, json, options)


@click.command("bias-variance")
@_VARYING
def bias_variance(json: bool, **options: Any) -> None:
    """Say whether a model underfits or overfits, and what to do.

    One value of --k, --lambda or --degree is the setting to judge; several are compared.

    \b
    Examples:
      fitline bias-variance ads.csv --target sales --model ols
      fitline bias-variance ads.csv --target sales --model knn --k 1 --plot why.png
    """
    from fitline.api import diagnosing

    _run(diagnosing.bias_variance, json, options)


@click.command()
@taking(
    MODEL_FILE,
    DATA,
    option("--set", "CHANGE", "COLUMN=VALUE, or += -= *= /= a number.", multiple=True),
    option("--interval", "LEVEL", "Of the interval.  [default: 0.95]", type=float, default=0.95),
    _PLOT,
    JSON,
    READING,
    CLUSTER,
)
def whatif(json: bool, **options: Any) -> None:
    """Show how a saved model's predictions change when columns do.

    \b
    Examples:
      fitline whatif sales.fitline ads.csv --set 'TV*=2'
      fitline whatif price.fitline houses.csv --set 'area+=20' --set 'garage=yes'
    """
    from fitline.api import scenarios

    _run(scenarios.whatif, json, options)


def _run(function: Any, json: bool, options: dict[str, Any]) -> None:
    with console.progress():
        result = function(**options)
    console.show(result, json)
    if options["plot"]:
        console.say(f"Saved the plot to {options['plot']}.")
