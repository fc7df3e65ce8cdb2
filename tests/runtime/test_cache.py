"""The kernel cache on disk, and the names that it goes by."""

import dataclasses
import functools
import os
import shutil
import sys
import time
import types

import numpy as np
import pytest

from numbaops._core import cache, formulas
from numbaops._core.formulas import Formula
from numbaops._core.recipe_names import Closure, Nameless, name_of
from tests.support.op_table import BF16
from tests.support.processes import PACKAGE, finish, run, start

# Prints how many pieces of code the process had to compile.
COUNTING = """
from numbaops._core import cache
compiled, write = [], cache.write
cache.write = lambda *args: compiled.append(1) or write(*args)
assert nbo.sum(np.arange(5.0)) == 10
print(len(compiled))
"""
SOURCE_HASH = """
from numbaops._core import cache
assert nbo.__file__.startswith(os.environ["PYTHONPATH"])
print(cache._SOURCE_HASH.hex())
"""
DEFINITIONS = """
import dataclasses, enum, typing
@dataclasses.dataclass(frozen=True)
class Sum:
    inner: object = None
class Access(typing.NamedTuple):
    step: int = 0
class Mode(enum.Enum):
    ONE = 1
def same(value):
    return value
"""
F8 = np.dtype("f8")


def test_the_cache_is_used_and_damage_costs_a_recompile(tmp_path):
    cold = run(COUNTING, NUMBAOPS_CACHE_DIR=tmp_path)
    assert run(COUNTING, NUMBAOPS_CACHE_DIR=tmp_path) == "0"
    truncated, zeroed, replaced, emptied = sorted(tmp_path.iterdir())
    emptied.write_bytes(b"")
    replaced.write_bytes(zeroed.read_bytes())
    truncated.write_bytes(truncated.read_bytes()[:100])
    zeroed.write_bytes(zeroed.read_bytes()[:200].ljust(zeroed.stat().st_size, b"\0"))
    assert run(COUNTING, NUMBAOPS_CACHE_DIR=tmp_path) == cold == "4"
    assert run(COUNTING, NUMBAOPS_CACHE_DIR=tmp_path) == "0"


def test_an_unwritable_cache_costs_a_recompile(tmp_path):
    # Permissions don't stop root, but a file in the folder's place does.
    (tmp_path / "file").touch()
    assert run(COUNTING, NUMBAOPS_CACHE_DIR=tmp_path / "file" / "cache") == "4"


def test_a_checkout_runs_uninstalled_and_an_edit_makes_its_cache_stale(tmp_path):
    shutil.copytree(PACKAGE, tmp_path / "numbaops")
    run(COUNTING, root=tmp_path)
    with (tmp_path / "numbaops/_core/fold.py").open("a") as source:
        source.write(f"# {tmp_path}\n")
    assert run(COUNTING, root=tmp_path) == "4"


def test_processes_may_fill_one_cache_at_once(tmp_path):
    code = "print([int(nbo.sum(np.full(4, 3, t))) for t in {!r}])"
    racers = [start(code.format(order), NUMBAOPS_CACHE_DIR=tmp_path) for order in ("ld", "dl")]
    outputs = [*map(finish, racers), run(code.format("ld"), NUMBAOPS_CACHE_DIR=tmp_path)]
    assert outputs == ["[12, 12]"] * 3


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBAOPS_CACHE_DIR", str(tmp_path))
    return tmp_path


def let_days_pass(folder, days):
    """And start a new process, as far as pruning can tell."""
    for file in folder.iterdir():
        os.utime(file, (time.time(), file.stat().st_mtime - days * 24 * 60 * 60))
    cache._prune.cache_clear()


OWN, USED, LEFT = (digit * 16 for digit in "123")


def test_only_other_editions_are_dropped_and_only_after_thirty_days_without_use(folder):
    files = [cache.file_for(edition, key) for edition in (OWN, USED, LEFT) for key in (b"a", b"b")]
    files[-1] = files[-1].with_suffix(cache.REQUEST)
    for file in files:
        cache.write(file, b"code")
    let_days_pass(folder, 29)
    cache.write(cache.file_for(OWN, b"c"), b"code")
    assert len(os.listdir(folder)) == 7
    cache.read(cache.file_for(USED, b"a"))
    let_days_pass(folder, 2)
    cache.write(cache.file_for(OWN, b"d"), b"code")
    assert [*map(cache.read, files)] == [b"code"] * 4 + [None] * 2


def test_pruning_takes_abandoned_writes_and_no_file_of_anybody_else(folder):
    others, own = {"notes.txt", "my.kernel", f"{'0' * 40}.kernel.bak"}, cache.file_for(OWN, b"a")
    abandoned, busy = (own.with_suffix(f".{digit * 32}") for digit in "01")
    for name in (*others, abandoned):
        (folder / name).touch()
    let_days_pass(folder, 31)
    busy.touch()
    cache.write(own, b"code")
    assert set(os.listdir(folder)) == others | {busy.name, own.name}


def test_a_process_outlives_the_pruning_of_its_kernels(tmp_path):
    code = """
        from numbaops._core import cache
        nbo.sum(x)
        for file in cache.directory().iterdir():
            os.utime(file, (0, 0))
        cache.write(cache.file_for("0" * 16, b"a"), b"code")
        print(len(os.listdir(cache.directory())), nbo.sum(x), nbo.max(x))
    """
    assert run(code, NUMBAOPS_CACHE_DIR=tmp_path) == "1 1000000.0 1.0"


@pytest.mark.parametrize("zipped", [False, True])
def test_the_source_hash_sees_every_module_wherever_the_package_lies(zipped, tmp_path):
    copy = shutil.copytree(PACKAGE, tmp_path / "site/numbaops")

    def source_hash():
        site = shutil.make_archive(copy.parent, "zip", copy.parent) if zipped else copy.parent
        return run(SOURCE_HASH, root=tmp_path, PYTHONPATH=site)

    (copy / ".#graph.py").touch()
    original = source_hash()
    assert original == run(SOURCE_HASH, PYTHONPATH=PACKAGE.parent)
    with (copy / "graph.py").open("a") as source:
        source.write("# edited\n")
    assert source_hash() != original


def test_without_sources_the_version_tells_releases_apart(monkeypatch):
    monkeypatch.setattr(cache, "_sources", list)
    before = cache._source_hash()
    monkeypatch.setattr(cache, "__version__", "99")
    assert cache._source_hash() != before


def test_an_outside_function_is_never_read_from_the_cache(tmp_path):
    code = """
        from numbaops._core.formulas import Formula
        from numbaops._cpu.elementwise.evaluate import evaluate
        from outside import scaled
        print(evaluate(Formula(scaled, x.dtype), x)[0])
    """
    for factor in (2.0, 30.0):
        (tmp_path / "outside.py").write_text(f"def scaled(value): return value * {factor}")
        assert run(code, PYTHONPATH=tmp_path) == str(factor)


@pytest.fixture
def define(monkeypatch):
    """Imports `DEFINITIONS` as the module of this name."""

    def imported(name):
        module = types.ModuleType(name)
        monkeypatch.setitem(sys.modules, name, module)
        exec(DEFINITIONS, vars(module))
        return module

    return imported


def places(module, host):
    """The definitions of `module` in each place that a recipe has for them."""
    fold, function = module.Sum(), module.same
    return [
        *(fold, module.Sum, function, module.Access(), module.Mode.ONE),
        *(host.Sum(fold), host.Sum((1, (fold,))), host.Access(fold)),
        *(Formula(function, F8), Formula(formulas.same, F8, (fold,))),
        *(Formula(formulas.same, F8, (function,)), Closure(function, ())),
        Closure(formulas.same, (fold,)),
    ]


def test_namesakes_in_two_modules_have_different_names(define):
    one, other = define("numbaops.one"), define("numbaops.other")
    parts = places(one, one) + places(other, one)
    assert len(set(map(name_of, parts))) == len(parts)


def test_values_that_are_equal_or_print_alike_have_different_names():
    numbers = [0, False, 0.0, -0.0, np.nan, -np.nan, np.float32(0), np.float64(0), 0j, "0", None]
    close = [np.float64(0.1), np.nextafter(0.1, 1), np.timedelta64(0, "s"), np.timedelta64(0, "m")]
    parts = [*numbers, *close, (), ((),), (0,), F8, F8.newbyteorder(), BF16, BF16.newbyteorder()]
    with np.printoptions(legacy="1.13"):
        assert len(set(map(name_of, parts))) == len(parts)


@pytest.mark.parametrize("module", ["__main__", "numbaops_extras", "tests.folds"])
def test_code_from_outside_the_package_has_no_name(module, define):
    for part in places(define(module), define("numbaops.host")):
        with pytest.raises(Nameless):
            name_of(part)


def test_code_that_its_name_does_not_lead_to_has_no_name(define):
    replaced, _ = define("numbaops.one"), define("numbaops.one")
    wrapper = functools.wraps(formulas.same)(lambda value: -value)
    local = dataclasses.make_dataclass("Local", [], namespace={"__module__": formulas.__name__})
    ufunc = np.frompyfunc(abs, 1, 1)
    for part in (replaced.Sum(), replaced.same, wrapper, local(), ufunc, object(), [0]):
        with pytest.raises(Nameless):
            name_of(part)
