"""A function that needs real arrays gets them, and each of its expressions is fused on its own."""

import asyncio
import importlib.util
import inspect
import linecache
import sys
import zlib

import numpy as np
import pytest

import numbaops as nbo
from numbaops._fusion import function as fusing
from numbaops._fusion import rewriting
from tests.fusion.comparison import assert_unchanged_by_fuse, kernels

pytestmark = [pytest.mark.draft_kernels, pytest.mark.usefixtures("default_filters")]


def table():
    return np.arange(24.0).reshape(4, 6) - 3


def callers_variable(name):
    """What numexpr and `DataFrame.query` do."""
    return sys._getframe(1).f_locals[name]


class Base:
    def scale(self):
        return 2


class Model(Base):
    __offset, mean, reads = 1, table(), 0

    @property
    def counted(self):
        self.reads += 1
        return self.mean

    def checksum(self, x, *, power=2):
        scaled = x * super().scale() + self.__offset
        shifted, other = (scaled - self.mean.T.T) ** power, x * self.__offset + x * self.counted
        return (
            zlib.crc32(callers_variable("shifted")),
            np.sum(shifted > other),
            [*locals()],
            self.reads,
        )


def test_the_arithmetic_before_and_after_another_library_is_fused():
    def function(x):
        copy = np.frombuffer(memoryview(x * factor + 1)).reshape(x.shape)
        return np.nanmean((copy - x) ** 2, axis=0)

    factor = 2
    assert_unchanged_by_fuse(function, table())
    assert nbo.fuse(function).explain(table()).splitlines() == [
        "each expression is fused on its own: "
        "the function uses frombuffer, which may need real arrays",
        "kernel: add(multiply(a0, s0), s1) on float64[4, 6], stored (returned)",
        "kernel: nanmean of square(subtract(a0, a1)) on float64[4, 6]",
    ]


def test_a_method_keeps_its_class_its_variables_and_its_defaults():
    assert nbo.fuse(Model.checksum)(Model(), table()) == Model().checksum(table())
    assert len(kernels(Model.checksum, Model(), table())) == 2


def test_warnings_errors_and_the_order_of_calls_are_kept():
    def function(x):
        memoryview(x)
        first = x * 2 + (x.fill(0) or x * 2)
        second = [np.log(row) * k for k, row in enumerate(x)]
        return first, second, 1 < len(x) < 0 < missing, x + x[:3]  # noqa: F821

    (kind, _), warned = assert_unchanged_by_fuse(function, table())
    assert kind is ValueError
    assert warned


def test_no_operand_is_read_before_code_that_may_assign_to_it():
    class Counter:
        count = 0

        def max(self, x):
            self.count += 1
            return x[-1]

    def function(x):
        memoryview(x)
        own = Counter()
        listed = [own]
        direct, nested = own.max(x) + own.count, listed[0].max(x) + own.count
        return direct, nested, np.apply_along_axis(own.max, 0, x) + own.count

    assert_unchanged_by_fuse(function, table())


def test_an_item_counts_by_its_own_size(monkeypatch):
    def function(x, named, order):
        memoryview(x)
        small = [x[i, order[i]] * 2 + x[i, :2].sum() for i in range(3)]
        return small, x[0] * 2 + 1, named["u"] * 2 + 1, x[x > 0] * 2 + 1

    evaluated, evaluate = [], fusing._evaluate
    monkeypatch.setattr(fusing.calls, "smallest_size", 6)
    monkeypatch.setattr(fusing, "_evaluate", lambda *x: evaluated.append(1) or evaluate(*x))
    assert_unchanged_by_fuse(function, table(), {"u": table()}, np.arange(3))
    assert len(evaluated) == 3


def test_generators_coroutines_and_lambdas_are_fused_and_keep_their_kind(monkeypatch):
    def doubling(x):
        yield x * 2 + 1

    async def waiting(x):
        return x * 2 + 1

    evaluated, evaluate = [], fusing._evaluate
    monkeypatch.setattr(fusing, "_evaluate", lambda *x: evaluated.append(1) or evaluate(*x))
    assert inspect.isgeneratorfunction(generator := nbo.fuse(doubling))
    assert inspect.iscoroutinefunction(coroutine := nbo.fuse(waiting))
    assert generator(table()).__name__ == "doubling"
    assert np.array_equal(next(generator(table())), table() * 2 + 1)
    assert np.array_equal(asyncio.run(coroutine(table())), table() * 2 + 1)
    assert len(evaluated) == 2
    assert kernels(lambda x: bytes(x * 2 + 1), table())


def test_a_cell_is_compiled_a_statement_at_a_time_and_only_once(monkeypatch):
    lines = ["import numpy as np\n", "def f(x): return bytes(np.sqrt(x * x))\n", "await f\n"]
    monkeypatch.setitem(linecache.cache, "<cell>", (0, None, lines, "<cell>"))
    exec(compile("\n" + lines[1], "<cell>", "exec"), names := {"np": np})
    assert kernels(names["f"], table())
    monkeypatch.delattr(rewriting, "_from_source")
    assert kernels(names["f"], table())


def test_a_function_that_it_defines_is_left_as_it_is():
    def function(x):
        memoryview(x * 2)
        return lambda y: y * 2

    assert nbo.fuse(function)(table()).__code__ == function(table()).__code__


def test_the_source_is_not_used_after_its_file_has_been_edited(tmp_path):
    (path := tmp_path / "edited.py").write_text("def f(x): return bytes(x * 2)")
    spec = importlib.util.spec_from_file_location("edited", path)
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    path.write_text("def f(x): return bytes(x + 2)")
    assert nbo.fuse(module.f)(table()) == bytes(table() * 2)
    assert nbo.fuse(module.f).explain(table()).startswith("not fused")
