"""The examples in the README, the manual and the docstrings."""

import doctest
import inspect
import operator
from pathlib import Path

import numpy as np
import pytest

import numbaops as nbo

pytestmark = pytest.mark.draft_kernels

ROOT = Path(__file__).parents[2]
PAGES = [
    path
    for path in [ROOT / "README.md", *ROOT.glob("docs/**/*.md")]
    if ">>>" in path.read_text("utf-8")
]


@pytest.mark.parametrize("page", sorted(PAGES), ids=lambda page: page.relative_to(ROOT).as_posix())
def test_examples(page):
    failed, attempted = doctest.testfile(str(page), module_relative=False, encoding="utf-8")
    assert attempted
    assert not failed


@pytest.mark.parametrize("name", [*sorted({*nbo.__all__} - {"FallbackError"}), "Labels.expand"])
def test_each_function_describes_its_arguments_and_has_an_example(name, threads):
    function = operator.attrgetter(name)(nbo)
    for argument in inspect.signature(function).parameters.keys() - {"self"}:
        assert f"\n    {argument}: " in inspect.getdoc(function)
    names = {"np": np, "nbo": nbo}
    example = doctest.DocTestParser().get_doctest(inspect.getdoc(function), names, name, None, 0)
    assert example.examples
    assert not doctest.DocTestRunner().run(example).failed
