"""What several docstrings share, written once, and `documented`, which fills it in.

To document a new option, add its entry to `SHARED`. Every function that takes it then shows it.
"""

import inspect
import re
from collections.abc import Callable
from typing import Any, TypeVar, get_args

_Documented = TypeVar("_Documented", bound=Callable[..., Any])

SHARED = """
data : path, list of paths or table
    A file, several files, a folder, a pattern such as ``"sales/*.csv"``, ``"-"`` for standard
    input, or a pandas, Polars, Arrow or Dask table.
target : str
    The column to predict.
model : Model or path
    A fitted model, or the file that it was saved to.
cluster : str or dask.distributed.Client, optional
    Run on Dask: ``"local"`` for new workers on this machine, a scheduler's address, or a client.
plot : path, optional
    Also draw the result, in this .png, .svg or .pdf file.
save : path, optional
    Write the best model to this file, which `load` opens.
report : path, optional
    Write a report to this .html file, as `Result.report` does.
features : str or list of str, optional
    Use only these predictors. By default, every column that can be one.
exclude : str or list of str, optional
    Columns to leave out.
folds : int, default 5
    How many folds to validate on, from 2 to 1,000.
holdout : float, optional
    Validate on this share of the rows, such as 0.2, in place of folds. The final model then
    learns only from the other rows.
seed : int, default 0
    Seeds the shuffle of the rows.
split : {"auto", "shuffled"}, default "auto"
    With ``"auto"`` a timeline is validated forward in time, and copies, replicates and the rows
    of one subject stay in one fold. `group`, `time` and `holdout` decide in its place.
group : str, optional
    Keep rows that share a value of this column in one fold. The column is not a predictor unless
    `features` names it.
time : str, optional
    Order the rows by this column, and validate only on later rows than those learned from.
weights : str, optional
    The column that weights each row, in the fit and in the metrics.
missing : {"fill", "drop"}, default "fill"
    What to do with a row that misses a predictor.
formula : str, optional
    Fit one regression of your own, written as in R, such as
    ``"log(wage) ~ educ + union * sex | person + year"``. Columns after the bar are absorbed.
reference : dict, optional
    The level that a category's others are measured from, such as ``{"region": "north"}``.
errors : str, optional
    The standard errors: ``"classical"``, ``"hc3"``, ``"cluster:firm"``, ``"cluster:firm,year"``,
    or Newey-West as ``"hac"`` or ``"hac:4"``. By default they are clustered where the rows are
    split by group, Newey-West where they are split by time, and otherwise HC3.
family : {"poisson", "gamma", "tweedie", "binomial"}, optional
    Fit this generalised linear model, which takes the family's name. They are for counts; positive
    amounts; zeros and positive amounts; and shares or 0/1 outcomes.
exposure : str, optional
    The column to which the target is proportional, such as the years insured, for ``poisson``,
    ``gamma`` and ``tweedie``. New rows need it too.
power : float, default 1.5
    The power of the mean that the variance of ``tweedie`` follows, between 1 and 2.
l1_ratio : float, default 0.5
    The lasso's share of the penalty of ``elasticnet``, from 0 to 1.
terms : str or list of str, optional
    Terms of your own for the model ``terms``, such as ``"log(TV)"``.
only_terms : bool, default False
    Use those terms alone, and search for no others.
pairs : int, default 24
    The most pairs of columns that get a surface in ``smooth``. 0 gives curves alone.
smoothing : float, default 1
    A factor on the penalties that ``smooth`` chose. Above 1 its curves are smoother.
rate : float, optional
    The learning rate of ``gd`` and ``sgd``. By default they choose their own.
start : list of float, optional
    The starting weights of ``gd`` and ``sgd``, intercept first.
steps : int, optional
    The steps of ``gd``, or the passes of ``sgd``.
raw : bool, default False
    Let ``gd`` and ``sgd`` descend on the columns as they are, not standardised.
degree : int, default 1
    Add the powers of each number, up to this one.
na : str, float or list, optional
    More values that mean missing, such as ``"?"`` or -999.
sheet : str, optional
    The sheet of a workbook, or the table of a database, to read.
encoding : str, optional
    The encoding of a text file, such as ``"cp1251"``.
separator : str, optional
    What separates cells: one character, ``"tab"`` or ``"space"``. By default the file decides.
decimal : {".", ","}, optional
    The decimal mark. By default the file decides.
date_order : {"dmy", "mdy", "ymd"}, optional
    How to read a date such as 03/04/2020.
header : int, optional
    The line that holds the column names, counted from 1, or 0 if none does.
keep_totals : bool, default False
    Keep the rows of a text file or sheet that look like totals or means of other rows.
roles : dict, optional
    How to read some columns, such as ``{"zip": "category"}``. The roles are ``number``,
    ``boolean``, ``category``, ``date``, ``time``, ``identifier`` and ``text``.
"""

_SAMPLE_TABLE = """\
>>> import fitline, numpy as np, polars as pl
>>> tv, radio, noise = np.random.default_rng(0).uniform(0, 10, (3, 80))
>>> sales = 5 + 3 * tv + 2 * radio + (noise - 5) / 5
>>> ads = pl.DataFrame({"tv": tv, "radio": radio, "sales": sales})"""

_PARAMETERS = re.compile(r"^Parameters\n-+\n((?:.+\n?)+)", re.MULTILINE)
_NEXT_SECTION = re.compile(r"^\w[\w ]*\n-{3,}$|\Z", re.MULTILINE)
_ENTRY = re.compile(r"^(\w+) : .*(?:\n +.+)+", re.MULTILINE)


def documenting(shared: str) -> Callable[[_Documented], _Documented]:
    """A decorator that completes a NumPy-style docstring from the entries in `shared`.

    The section Parameters gets an entry for each parameter, in the signature's order: the
    docstring's own if it has one, else the shared one. A line `$ads` in an example becomes the
    lines that make the sample table.
    """
    shared_entries = _entries(shared)

    def complete(function: _Documented) -> _Documented:
        text = inspect.cleandoc(function.__doc__ or "").replace("$ads", _SAMPLE_TABLE) + "\n\n"
        own = _PARAMETERS.search(text)
        entries = shared_entries | _entries(own[1] if own else "")
        is_result = isinstance(function, type) and not hasattr(function, "get_params")
        names = [] if is_result else parameter_names(function)
        if listed := [entries[name] for name in names if name in entries]:
            place = own or _NEXT_SECTION.search(text)
            assert place
            rest = text[place.end() if own else place.start() :].lstrip()
            text = "\n".join([text[: place.start()] + "Parameters", "-" * 10, *listed, "", rest])
        function.__doc__ = text.rstrip()
        return function

    return complete


def parameter_names(function: Callable[..., Any]) -> list[str]:
    """A function's parameters, with the keys of its `**options: Unpack[...]` spelled out."""
    names: list[str] = []
    for name, parameter in inspect.signature(function).parameters.items():
        if parameter.kind is parameter.VAR_KEYWORD and get_args(parameter.annotation):
            keys = get_args(parameter.annotation)[0].__annotations__
            # In the order of SHARED: a TypedDict would put the reading options first.
            names += sorted(keys, key=lambda key: SHARED.find(f"\n{key} : "))
        elif name != "self":
            names.append(name)
    return names


def _entries(text: str) -> dict[str, str]:
    return {entry[1]: entry[0] for entry in _ENTRY.finditer(text)}


documented = documenting(SHARED)
