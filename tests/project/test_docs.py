"""The README, the manual and the docstrings: their examples, links and list of public names."""

import doctest
import importlib
import inspect
import operator
import re
from pathlib import Path

import numpy as np
import pytest

import numbaops as nbo

pytestmark = pytest.mark.draft_kernels

ROOT = Path(__file__).parents[2]
PAGES = {
    path.relative_to(ROOT).as_posix(): path.read_text("utf-8")
    for path in sorted([ROOT / "README.md", *ROOT.glob("docs/**/*.md")])
}


@pytest.mark.parametrize("page", [page for page, text in PAGES.items() if ">>>" in text])
def test_examples(page):
    failed, attempted = doctest.testfile(str(ROOT / page), module_relative=False, encoding="utf-8")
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


def test_the_api_page_has_every_public_name():
    """Sphinx lists the functions and classes in each `__all__`. The page must name the others."""
    page = PAGES["docs/reference/api.md"]
    files = [path.relative_to(ROOT).with_suffix("") for path in ROOT.glob("numbaops/**/*.py")]
    modules = {".".join(path.parts).removesuffix(".__init__") for path in files}
    public = {name for name in modules if "._" not in name}
    assert {*re.findall(r"automodule:: (\S+)", page)} == public
    for module in map(importlib.import_module, public):
        own = {
            name
            for name, value in vars(module).items()
            if not name.startswith("_") and getattr(value, "__module__", "") == module.__name__
        }
        assert own <= {*module.__all__, "load_ipython_extension", "unload_ipython_extension"}
        # The example of adding a reduction registers `squares`, which then has a ufunc.
        for name in {*module.__all__} - {"squares"}:
            value = getattr(module, name)
            if isinstance(value, np.ufunc) or not (callable(value) or inspect.ismodule(value)):
                assert f"`{name}`" in page


def test_links_lead_to_files_and_headings():
    broken = []
    for page, text in PAGES.items():
        for file, anchor in re.findall(r"\]\(([\w./-]*)#?([\w-]*)\)", text):
            target = (ROOT / page).parent / file if file else ROOT / page
            lines = target.read_text("utf-8").splitlines() if target.exists() else []
            headings = [re.sub(r"[^\w -]", "", x).strip() for x in lines if x.startswith("#")]
            if not lines or anchor not in ["", *(x.lower().replace(" ", "-") for x in headings)]:
                broken.append(f"{page}: {file}#{anchor}")
    assert not broken


def test_the_source_files_that_the_manual_names_exist():
    named = re.findall(r"`(\w+/[\w/]+\.py)`", " ".join(PAGES.values()))
    folders = ROOT, ROOT / "numbaops"
    assert named
    assert not [x for x in named if not any((folder / x).exists() for folder in folders)]
