"""Every public name states its purpose, parameters and attributes, and has an example that runs."""

import doctest
import inspect
import pydoc
import re
import typing
import warnings
from functools import cached_property

import pytest

import fitline
from fitline.api.docstrings import documenting, parameter_names
from fitline.api.options import ReadKeywords
from fitline.api.shown import Shown

PUBLIC = {
    f"{module.__name__}.{name}": getattr(module, name)
    for module in (fitline, fitline.plots)
    for name in module.__all__
    if callable(getattr(module, name))
}
CLASSES = {name: kind for name, kind in PUBLIC.items() if isinstance(kind, type)}


def own_members(kind, of_type):
    """The public members that fitline defines, by name, and not those of a library's base class."""
    bases = [base for base in reversed(kind.__mro__) if base.__module__.startswith("fitline.")]
    members = {name: member for base in bases for name, member in vars(base).items()}
    return {n: m for n, m in members.items() if not n.startswith("_") and isinstance(m, of_type)}


METHODS = {
    method.__qualname__: getattr(kind, name)
    for kind in CLASSES.values()
    for name, method in own_members(kind, type(own_members)).items()
}


def section(thing, title):
    """The names that a section of the docstring describes."""
    text = (inspect.getdoc(thing) or "") + "\n"
    found = re.search(rf"^{title}\n-+\n(.*?)(?=^\w[\w ]*\n-+\n|\Z)", text, re.M | re.S)
    heads = re.findall(r"^(\S.*?)(?: : .*)?\n +\S", found[1] if found else "", re.M)
    return {name.strip("* ") for head in heads for name in head.split(",")}


def examples_of(name, thing):
    return doctest.DocTestParser().get_doctest(thing.__doc__ or "", {}, name, None, 0)


def is_made_by_users(kind):
    return hasattr(kind, "get_params")


@pytest.mark.parametrize("name", PUBLIC | METHODS)
def test_purpose_and_every_parameter_are_stated(name):
    thing = (PUBLIC | METHODS)[name]
    assert re.match(r"\S.*\.$", (inspect.getdoc(thing) or "").split("\n\n")[0], re.S)
    if name not in CLASSES or is_made_by_users(thing):
        assert section(thing, "Parameters") == set(parameter_names(thing))


@pytest.mark.parametrize(
    "name", [*PUBLIC, *(name for name in METHODS if examples_of(name, METHODS[name]).examples)]
)
def test_example_runs_and_every_attribute_that_it_makes_is_stated(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    thing = (PUBLIC | METHODS)[name]
    test, report = examples_of(name, thing), []
    assert test.examples, "There is no example."
    runner = doctest.DocTestRunner(verbose=False, optionflags=doctest.ELLIPSIS)
    with warnings.catch_warnings():
        outcome = runner.run(test, out=report.append, clear_globs=False)
    assert not outcome.failed, "".join(report)
    if name not in CLASSES or issubclass(thing, Exception):
        return
    made = [value for value in test.globs.values() if isinstance(value, thing)]
    assert made, "The example should give a name to an instance."
    stated = section(thing, "Attributes") | section(thing, "Parameters")
    properties = own_members(thing, property | cached_property)
    stated |= {key for key in properties if inspect.getdoc(getattr(thing, key))}
    held = {*properties, *getattr(thing, "_fields", ())}
    held |= {key for instance in made for key in getattr(instance, "__dict__", ())}
    assert {key for key in held if not key.startswith("_")} <= stated


def test_every_result_that_is_returned_is_public():
    for function in (PUBLIC | METHODS).values():
        returned = getattr(function, "__annotations__", {}).get("return")
        for kind in typing.get_args(returned) or [returned]:
            if isinstance(kind, type) and issubclass(kind, Shown):
                assert kind in CLASSES.values()


def test_help_shows_the_options_that_are_shared():
    shown = pydoc.render_doc(fitline.fit, renderer=pydoc.plaintext)
    for option in ("data", "models", "holdout", "degree", "date_order", "roles"):
        assert f"    {option} : " in shown


def test_an_own_entry_wins_and_an_unknown_option_stays_undocumented():
    @documenting("a : int\n    Shared a.\nb : int\n    Shared b.\nsheet : str\n    Shared sheet.")
    def function(a, b, **reading: typing.Unpack[ReadKeywords]):
        """Do it.

        Parameters
        ----------
        b : str
            Own b.

        Returns
        -------
        None
        """

    assert function.__doc__ == (
        "Do it.\n\nParameters\n----------\na : int\n    Shared a.\nb : str\n    Own b.\n"
        "sheet : str\n    Shared sheet.\n\nReturns\n-------\nNone"
    )
    assert "encoding" in set(parameter_names(function)) - section(function, "Parameters")
