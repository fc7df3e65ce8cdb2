"""A function that needs real arrays gets them, and each of its expressions is fused on its own."""

import importlib.util
import sys
import zlib

import numpy as np
import pytest

import numbaops as nbo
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


def test_a_generator_and_a_lambda_are_fused_too():
    def doubling(x):
        yield x * 2 + 1

    fused = nbo.fuse(doubling)(table())
    assert fused.__name__ == "doubling"
    assert np.array_equal(next(fused), table() * 2 + 1)
    assert kernels(lambda x: bytes(x * 2 + 1), table())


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
