"""What editors, type checkers and `help` show of the public names."""

import ast
import doctest
import inspect
import re
import subprocess
import sys
from functools import cached_property
from importlib import import_module
from pathlib import Path

import pytest

import tsnekit
from tsnekit.analysis.report import Report
from tsnekit.view.page import Page
from tsnekit.workflows.compare import Comparison

PACKAGE = Path(tsnekit.__file__).parent
SECTION = re.compile(r"^(\w[\w ]*)\n-{3,}\n", re.M)


def members_of(owner):
    if inspect.ismodule(owner):
        return {name: getattr(owner, name) for name in owner.__all__}
    ours = [base for base in getattr(owner, "__mro__", ()) if base.__module__.startswith("tsnekit.")]
    return {name: getattr(owner, name) for base in ours for name in vars(base) if not name.startswith("_")}


def with_members(things):
    """The functions, classes, methods and properties among these things and inside them."""
    for name, thing in things.items():
        if callable(thing) or isinstance(thing, property | cached_property):
            yield name, thing
        yield from with_members({f"{name}.{own}": member for own, member in members_of(thing).items()})


PUBLIC = dict(with_members(members_of(tsnekit) | {"Report": Report, "Comparison": Comparison, "Page": Page}))


def faults_of(thing):
    summary, *parts = SECTION.split(inspect.cleandoc(thing.__doc__ or ""))
    sections = dict(zip(parts[::2], parts[1::2], strict=True))
    if not summary.strip():
        yield "no summary"
    if not callable(thing):
        return
    signature, is_class = inspect.signature(thing), inspect.isclass(thing)
    if ">>> " not in sections.get("Examples", ""):
        yield "no example"
    if not is_class and signature.return_annotation is not None and not sections.get("Returns", "").strip():
        yield "no result"
    taken = {name for name in signature.parameters if name != "self" and not name.startswith("_")}
    listed, attributes = (names_in(sections.get(title, "")) for title in ("Parameters", "Attributes"))
    yield from (f"{name} is not described" for name in sorted(taken - listed - attributes))
    yield from (f"{name} is no parameter" for name in sorted(listed - taken))


def names_in(section):
    entries = re.findall(r"^\S[^:\n]*", section, re.M)
    return {name.strip(" *") for entry in entries for name in entry.split(",")} - {""}


@pytest.mark.parametrize("name", PUBLIC)
def test_each_public_name_is_documented(name):
    assert not list(faults_of(PUBLIC[name]))


def test_a_thin_docstring_is_noticed():
    def halve(value, exact) -> float:
        """Halve.

        Parameters
        ----------
        value, rounding : float
        """

    assert set(faults_of(halve)) == {
        "no example",
        "no result",
        "exact is not described",
        "rounding is no parameter",
    }


def modules_with_examples():
    for path in sorted(PACKAGE.rglob("*.py")):
        if ">>> " in path.read_text("utf-8"):
            yield ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts).removesuffix(".__init__")


@pytest.mark.parametrize("module", list(modules_with_examples()))
def test_the_examples_give_what_they_show(module, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result = doctest.testmod(import_module(module), verbose=False, optionflags=doctest.NORMALIZE_WHITESPACE)
    assert result.attempted and not result.failed


def test_type_checkers_see_the_objects_that_python_gives():
    tree = ast.parse((PACKAGE / "__init__.py").read_text("utf-8"))
    (branch,) = (node for node in tree.body if isinstance(node, ast.If))
    assert ast.unparse(branch.test) == "TYPE_CHECKING"
    seen = {}
    exec(compile(ast.Module(branch.body, []), "the checkers' branch", "exec"), seen)
    assert {name: thing for name, thing in seen.items() if not name.startswith("_")} == members_of(tsnekit)
    # A checker that saw __getattr__ would accept any misspelt name.
    assert "__getattr__" not in {getattr(node, "name", "") for node in [*tree.body, *branch.body]}
    assert (PACKAGE / "py.typed").exists()


def test_no_public_function_is_made_at_run_time():
    functions = {name: thing for name, thing in PUBLIC.items() if inspect.isfunction(thing)}
    assert len(functions) > 30
    assert not [
        name
        for name, function in functions.items()
        if "<locals>" in inspect.unwrap(function).__code__.co_qualname
    ]


def test_importing_the_package_loads_nothing_else():
    code = "import sys; before = set(sys.modules); import tsnekit; print(*set(sys.modules) - before)"
    loaded = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    ).stdout.split()
    assert [name for name in loaded if name.split(".")[0] not in sys.stdlib_module_names] == ["tsnekit"]


def test_a_table_is_read_prepared_and_mapped_from_the_top(tmp_path):
    from tsnekit import Choices, ReadOptions, embed, prepare_table, read_table

    rows = (";".join(map(str, row)) for row in tsnekit.datasets.blobs(60, n_features=3).X)
    (tmp_path / "table.csv").write_text("\n".join(["x;y;z", *rows]))
    prepared = prepare_table(read_table(tmp_path / "table.csv", ReadOptions(sep=";")), Choices())
    assert embed(prepared, title="Blobs").embedding.shape == (60, 2)
