"""A fused function means what it meant before: writes, aliases, escapes, warnings and errors."""

import collections
import concurrent.futures
import contextvars
import copy
import dataclasses
import gc
import pickle
import tracemalloc
import warnings
import weakref

import numpy as np
import pytest

import numbaops as nbo
from numbaops._core import plans
from numbaops._cpu.compile import jit
from numbaops._fusion import calls, expression, running
from tests.fusion.comparison import assert_unchanged_by_fuse, described, kernels, outcome

pytestmark = [pytest.mark.draft_kernels, pytest.mark.usefixtures("default_filters")]

Pair = collections.namedtuple("Pair", "first second")
SHARED = np.zeros((4, 6))
factor = 2


def table():
    return np.arange(24.0).reshape(4, 6) - 3


def run(source):
    """The function of `x` and `y` with these statements, which returns `x * 2` as it first was."""
    lines = "\n    ".join(source.split("; "))
    names = {"np": np, "nbo": nbo, "copy": copy, "pickle": pickle, "warnings": warnings}
    exec(f"def f(x, y):\n    before, z = x * 2, None\n    {lines}\n    return before, z", names)
    return names["f"]


WRITES = [
    "x[0] = 7",
    "x[1:] = x[:-1] * 2",
    "x[...] = x * 2",
    "x[1:] = z = y[1:] * 2",
    "x[x > 3] = 0",
    "x[[0, 2]] += 1",
    "x += 1",
    "x += y * 2",
    "x += x[::-1] * 2",
    "x *= before",
    "x[1:] -= y[1:] * 2",
    "v = x.T; v[0] = 7",
    "v = x.reshape(-1); v *= 2",
    "for row in x: row[0] = 7",
    "x.fill(7)",
    "x.flat[3] = 7",
    "x.flat = 7",
    "x.real = 7",
    "x[::-1].sort(0)",
    "x.shape = (6, 4); z = x * 2",
    "x.view(np.int64)[0] = 7",
    "x.view('M8[s]')[0] = 7",
    "np.asarray(x)[0] = 7",
    "v = np.asarray(x); z = x * 2; v[0] = 7",
    "np.copyto(x, y)",
    "np.fill_diagonal(x, 7)",
    "np.add(y, 1, x)",
    "np.multiply(y * 2, 2, out=x)",
    "np.add.at(x, 0, 1)",
    "np.cumsum(y * 2, 0, None, x)",
    "np.sum(y * 2, 0, out=x[0])",
    "nbo.sum(y * 2, 0, out=x[0])",
    "np.clip(y, 0, 1, x)",
    "x[0] = np.nan; z = x * 2; np.nan_to_num(x, False)",
    "np.apply_along_axis(lambda row: row.fill(7) or 0, 1, x)",
    "np.split(x, 2)[0][0] = 7",
    "np.broadcast_arrays(x, y)[0][0] = 7",
    "np.ma.masked_array(x)[0] = 7",
    "np.random.default_rng(0).shuffle(x)",
    "np.random.default_rng(0).random(out=x)",
    "memoryview(x)[0, 0] = 7",
    "z = before * 2; before[0] = 7",
    "z = before; before += 1",
    "z = before * 2; before += y",
    "v = np.exp(x); z = v + 1; v += np.eye(4, 6)",
    "z = before[0]; before += 1",
    "v = np.eye(4, 6); z = x * v; v[0] = 7",
    "v = np.eye(1); z = x * v; v[0] = 7",
    "v = np.eye(1); z = np.nan_to_num(x * v); v[0] = 7",
    "v = [1, 2, 3, 4, 5, 6]; z = x * v; v[0] = 7",
    "v = np.array(2.0); z = x * v; v[()] = 7",
    "z = np.eye(4, 6); z += before",
    "z = x.astype(int); z += y * 2",
    "v = np.zeros((4, 6)); z = x * v; v[1:] += y[1:] * 2; z = z, v, np.ones(1, 'U1')",
    "x.flags.writeable = False; x += y * 2",
    "np.eye(4, 6).cumsum(0, out=x)",
    "np.ndarray.fill(x, 7)",
    "np.ndarray(3, buffer=x)[0] = 7",
    "np.ndarray(3, float, x)[0] = 7",
    "np.eye(4, 6).cumsum(0, None, x)",
    "np.eye(4).dot(y, x)",
    "x += x * y",
    "x[...] = x * y + before",
    "v = x * y; x += v; z = v",
    "v = np.eye(4, 6); w = v[:]; v.flags.writeable = False; z = x * v; w[0] = 7",
    "v = np.eye(4, 6); z = x * v; np.exp(v, v)",
    "v = np.eye(4, 6); z = x * v; v.fill(7)",
    "v = np.eye(4, 6); z = x * v; v.cumsum(0, None, v)",
    "v = np.eye(4, 6); z = x * v; np.einsum('ij->ij', v * 2, **{'out': v})",
    "v = np.eye(4, 6); z = x * v; (np.negative if z.ndim else abs)(v, v)",
    "v = np.eye(4, 6); z = x * v; getattr(v, 'fi' + 'll')(7)",
    "v = np.eye(4, 6); z = x * v; nbo.cumsum(v, 0, None, v)",
    "v = before[1:]; z = v + 1; before += 1; z = z, v",
    "xp = np.eye(4, 6); z = x * xp; xp.sort()",
    "z = (-before)[::-1]; before[0] = 7",
    "np.copyto(dst=x, src=y)",
    "np.put(a=x, ind=0, v=7)",
    "xp = np.eye(4); xp.dot(y, x)",
    "v = np.ones((4, 6)); v.resize(5, 6); z = v * 2",
    "v = np.eye(4, 6).copy(); z = x * v; v.resize(6, 4, refcheck=False)",
    "v = before.T; v += v * 2; z = v",
    "v = (x * y)[1:, ::-2]; x[...] = 7; z = v * 2",
    "v = x * 1j; z = v.imag; w = z * 2; v[0] = 7; z = z, w",
]
USES = [
    "z = isinstance(before, np.ndarray), isinstance(before, float), np.isscalar(before)",
    "z = type(before) is np.ndarray",
    "z = len(before), before.shape, before.dtype, before.strides, before.size, before.nbytes",
    "z = np.shape(before), np.result_type(before, 1j), before.flags.c_contiguous",
    "z = [*before], [*before[0]], 4 in before, before.tolist()",
    "z = repr(before), f'{before}', float(before[0, 0]), before.tobytes()",
    "z = bool(before)",
    "z = before.missing",
    "z = before + y[:3]",
    "z = before == None, before.dot(y.T), before @ y.T, np.arange(4) @ before",
    "z = 1 if (before > 0).any() else 2",
    "z = np.median(before, axis=0) * 2, nbo.median(before, axis=0), np.sort(before)",
    "z = np.concatenate([before, y]), np.where(before > 0), np.round(before), np.linalg.norm(x)",
    "z = np.unique(before, return_counts=True), nbo.unique_counts(before), nbo.isnan(before)",
    "z = nbo.histogram(before, bins=x[0] * 2), nbo.quantile(before, x[0, 3:5] / 2)",
    "z = nbo.move_mean(before, 2), nbo.isin(before, y), nbo.zeros_like(before)",
    "z = nbo.reduce_by(y, before > 0, 'sum'), nbo.searchsorted(before[0], y)",
    "z = np.add.reduce(before)",
    "z = copy.copy(before), copy.deepcopy([before]), pickle.loads(pickle.dumps(before))",
    "z = (before + np.ma.masked_less(y, 0)).filled(9), (np.ma.masked_less(y, 0) + before).mask",
    "z = np.arange(99)[(abs(before) + 1).astype(int)], np.array(before), np.array([before, y])",
    "z = divmod(before, 4), np.modf(before / 3), np.frexp(before)",
    "z = before.clip(0), before.clip(max=3), before.clip(0, 3), np.clip(before, 0, None)",
    "z = np.clip(before, 0)",
    "z = np.clip(before, a_min=0, max=1)",
    "del before[0]",
    "z = np.nan_to_num(x / y, nan=1, posinf=2)",
    "z = before.astype(float, copy=False) is before, before.astype(str), (x * 1j).imag",
    "z = x.astype(np.int8) + 300",
    "z = x.astype(np.int8) < 300, x.astype(np.float32) * 1e300",
    "z = x.astype(int) ** -1",
    "z = {'a': before, 'b': [x, (before * 2, 1)]}",
    "import collections; z = np.concatenate(collections.deque([before, y]))",
    "import collections; z = np.stack(collections.namedtuple('P', 'a b')(before, y))",
    "z = np.ma.sqrt(before).filled(0)",
    "from numpy.ma import sqrt; z = sqrt(before).filled(0)",
    "z = bytearray(before)",
    "z = before.__class__.sum(before)",
    "z = before.__class__; z = z.copy(before)",
    "z = np.eye(1, 6)[0]; z.data[:] = before[0]",
    "z = str(abs(before).astype('B'), 'ascii')",
    "z = int.from_bytes(x.astype(int)[0, 3:])",
    "z = getattr(np, 'frombuffer')(before)",
    "z = 'buffer'; z = getattr(np, 'from' + z)(before)",
    "z = vars(np)['frombuffer'](before)",
    "make = np.ndarray; z = make(3, float, before)",
    "z = [make.copy(before) for make in (np.ndarray,)]",
    "import base64; z = base64.b64encode(before)",
    "z = b''.join([before])",
    "import array; z = array.array('d'); z.frombytes(before.view('B')); z = z.tolist()",
    "z = np.random.default_rng(abs(x[0]).astype(int)).random()",
    "z = np.asarray(x) is x, np.asarray(before, 'f4'), np.array(before.T, order='C'), np.array(0)",
    "z = before[1:] - before[:-1], before.T[None, 1:][0, ::2] * 2, before[1, 2], before[..., 0]",
    "z = before[4]",
    "z = (x * 1j + y).real * 2, (x * 1j + y).T.imag.sum(0), before.imag",
    "z = nbo.max(x.astype('q')) + 0.5, (x.astype(int) * 2).max(), x.astype(int).max()",
    "z = x.astype('q') * 2, x.astype(int) * 2, x.astype(int) * np.longlong(2)",
]
WARNINGS = [
    "z = np.log(x) + 1 / x",
    "np.log(x)",
    "z = np.log(x); z = np.where(x > 0, z, 0)",
    "v = 1 / x; z = (v > 0).sum(), (v > 1).sum(), v",
    "z = (1 / x < 0).any()",
    "x /= y * 0",
    "x[...] = 1 / y",
    "x += 1 / x + np.sqrt(x)",
    "z = (1 / x)[1:] * 2",
    "z = x.astype(int) // 0",
    "with np.errstate(all='ignore'): z = 1 / x; z = z * 0",
    "z = 1 / x; with np.errstate(all='ignore'): z = z[0]",
    "with np.errstate(divide='raise'): z = 1 / x; x[0] = 7",
    "with np.errstate(under='raise'): z = x * 1e-300 * 1e-300",
    "try:;   with np.errstate(all='raise'): z = 1 / x; except FloatingPointError: z = 'caught'",
    "z = 1 / x; with warnings.catch_warnings(action='ignore'): z = z[0], np.log(x)",
    "z = 1 / x; with warnings.catch_warnings(action='error'): z = z[0], np.log(x)",
    "z = 1 / x; raise KeyError",
]


@pytest.mark.parametrize("source", WRITES + USES + WARNINGS)
def test_statements_keep_their_meaning(source, monkeypatch):
    monkeypatch.setattr(running, "_BYTES_PER_THREAD", 48)
    assert_unchanged_by_fuse(run(source), table(), table()[::-1].copy())


@pytest.mark.parametrize("source", WRITES[::4] + USES[::2] + WARNINGS[:3])
def test_small_arrays_do_too(source, monkeypatch):
    monkeypatch.setattr(calls, "smallest_size", 1000)
    assert_unchanged_by_fuse(run(source), table(), table()[::-1].copy())


def test_a_warning_that_is_an_error_can_be_caught_and_precedes_a_write():
    catching = run("try: z = 1 / x; except RuntimeWarning: z = 'caught'")
    x, y = table(), table()
    with warnings.catch_warnings(action="error"):
        assert nbo.fuse(catching)(x, y)[1] == "caught"
        with pytest.raises(RuntimeWarning, match="divide"):
            nbo.fuse(run("z = 1 / x; y[0] = 7"))(x, y)
    assert np.array_equal(y, table())


class Model:
    def __init__(self, state):
        self.state = {"u": [state]}

    def clear(self):
        self.state["u"][0][...] = 0

    @nbo.fuse
    def step(self, x):
        self.last = x * 2
        self.clear()
        return self.last


def test_an_argument_is_read_before_a_write_through_a_captured_alias():
    def through_global(x):
        doubled = x * 2
        SHARED[...] = 0
        return doubled

    def through_closure(x):
        doubled = x * 2
        held[...] = 0
        return doubled

    def through_argument(x, y):
        doubled = x * 2
        y[...] = 0
        return doubled

    SHARED[...], held, other, state = table(), table(), table(), table()
    assert np.array_equal(nbo.fuse(through_global)(SHARED[::-1]), table()[::-1] * 2)
    assert np.array_equal(nbo.fuse(through_closure)(held), table() * 2)
    assert np.array_equal(nbo.fuse(through_argument)(other, other.T), table() * 2)
    assert np.array_equal(Model(state).step(state), table() * 2)


def test_values_that_escape_are_real_arrays():
    @dataclasses.dataclass(frozen=True, slots=True)
    class Result:
        value: object

    kept, queue, model, last = [], collections.deque(), Model(table()), None

    @nbo.fuse
    def function(x):
        nonlocal last
        kept.append(x * 2)
        queue.append(x * 2)
        last = x * 2
        return Pair(Result(x * 2), x)

    result = function(x := table())
    model.step(x)
    assert result.second is x
    x[...] = 0
    for value in (kept[0], last, result.first.value, model.last, queue[0] + 0):
        assert described(value) == described(table() * 2)


def test_an_alias_may_be_a_buffer_an_iterator_or_a_context_variable():
    def doubled_before(write, x):
        x[...] = 1
        return nbo.fuse(lambda x: (x * 2, write())[0])(x).tolist()

    memory, x, variable = bytearray(16), np.empty(2), contextvars.ContextVar("variable")
    flat = x.flat
    variable.set(x)
    assert doubled_before(lambda: memory.__setitem__(7, 0), np.frombuffer(memory)) == [2, 2]
    assert doubled_before(lambda: flat.__setitem__(0, 0), x) == [2, 2]
    assert doubled_before(lambda: variable.get().fill(0), x) == [2, 2]


def test_values_in_any_container_are_real_arrays():
    class Base:
        __slots__ = ("inherited",)

        def __getattr__(self, name):
            raise KeyError(name)

    class Derived(Base):
        __slots__ = ()

    class Row(tuple):
        pass

    def returning(x):
        slotted, objects = Derived(), np.empty(1, object)
        slotted.inherited = Row.last = objects[0] = doubled = x * 2
        return slotted, objects, collections.deque([doubled]), Row([doubled]), lambda k=doubled: k

    def raising(x):
        raise ValueError(x * 2)

    slotted, *sequences, default = nbo.fuse(returning)(table())
    history = [0.0] * 40_000
    nbo.fuse(lambda x: history.append(x * 2))(table())
    with pytest.raises(ValueError, match="-6") as raised:
        nbo.fuse(raising)(table())
    for value in (slotted.inherited, Row.last, default(), history[-1], *raised.value.args):
        assert described(value) == described(table() * 2)
    assert [type(sequence[0]) for sequence in sequences] == [np.ndarray] * 3


def test_a_tuple_argument_keeps_its_attributes_and_if_it_can_its_identity():
    class Labelled(Pair):
        pass

    pair, plain = Labelled(table(), 1), (1, 2)
    pair.label = "kept"
    assert nbo.fuse(lambda x, y: (x.label, y is plain))(pair, plain) == ("kept", True)


@pytest.mark.parametrize(
    "loop", ["z = np.roll(x, k) * 2", "z.append(np.roll(x, k) > 0)", "y = y + np.roll(x, k)"]
)
def test_waiting_operations_keep_few_temporaries_alive(loop):
    function, x = nbo.fuse(run(f"z = []; for k in range(16): {loop}")), np.ones(100_000)
    function(x, x)
    tracemalloc.start()
    try:
        function(x, x)
        assert tracemalloc.get_traced_memory()[1] < 9 * x.nbytes
    finally:
        tracemalloc.stop()


def test_a_large_nest_of_results_holds_real_arrays():
    rows = nbo.fuse(lambda x: [{"row": row} for row in x])(np.ones((3000, 2)))
    assert {type(item["row"]) for item in rows} == {np.ndarray}


def test_a_write_to_the_base_of_another_argument_is_seen():
    def function(first, second):
        doubled = second * 2
        first.base[...] = 0
        return doubled

    assert np.array_equal(nbo.fuse(function)(*table()[:2]), table()[1] * 2)


def test_no_array_outlives_the_call():
    function, x = nbo.fuse(run("z = np.sort(x[1:] * 2); x[0] = 1; z = z.sum()")), table().copy()
    function(table(), table())
    gc.disable()
    try:
        watched = [weakref.ref(array) for array in (x, function(x, x)[0])]
        del x
        assert [reference() for reference in watched] == [None, None]
    finally:
        gc.enable()


def test_threads_may_share_a_deferred_array_and_a_fused_function():
    @nbo.fuse
    def function(x):
        doubled = x * 2
        with concurrent.futures.ThreadPoolExecutor(3) as pool:
            return [*pool.map(lambda k: (doubled * k)[k], range(4))]

    with concurrent.futures.ThreadPoolExecutor(3) as pool:
        for rows in pool.map(function, [table()] * 6):
            assert described(rows) == described([table()[k] * 2 * k for k in range(4)])


def test_other_libraries_get_arrays_that_they_can_use():
    special, ndimage = (pytest.importorskip(f"scipy.{x}") for x in ("special", "ndimage"))
    stats, sparse = (pytest.importorskip(f"scipy.{x}") for x in ("stats", "sparse"))
    pandas = pytest.importorskip("pandas")

    def with_scipy(x):
        filtered = ndimage.uniform_filter(x * 2, 3)
        return special.erf(x * 2), filtered, stats.rankdata(x * 2), sparse.eye(4).tocsr() @ (x * 2)

    assert len(assert_unchanged_by_fuse(with_scipy, table())[0][1]) == 4
    assert kernels(with_scipy, table())
    assert "uses pandas" in nbo.fuse(lambda x: pandas.DataFrame(x * 2)).explain(table())


def test_the_cases_that_other_compilers_get_wrong(monkeypatch):
    def reverse(z):
        z[:] = z[::-1] + 1

    nbo.fuse(reverse)(z := np.arange(6))
    assert z.tolist() == [6, 5, 4, 3, 2, 1]
    assert nbo.fuse(lambda x: x == 0.1)(np.full(1_100_000, 0.1, np.float32)).all()
    assert (nbo.fuse(lambda x: x // 0.2)(np.full(99, 2.0)) == 9).all()
    a, b = np.random.default_rng(0).random((2, 999), np.float32)
    assert not nbo.fuse(lambda a, b: a * b - b * a)(a, b).any()
    scaled = nbo.fuse(lambda x: x * factor)
    assert np.array_equal(scaled(table()), table() * 2)
    monkeypatch.setitem(globals(), "factor", 5)
    assert np.array_equal(scaled(table()), table() * 5)


@pytest.mark.parametrize("smallest_size", [1, 1 << 16])
def test_results_are_laid_out_as_when_numpy_reuses_a_temporary(smallest_size, monkeypatch):
    monkeypatch.setattr(calls, "smallest_size", smallest_size)

    def function(f, c, z):
        named, ones = f * 2, np.eye(200, order="F")
        plain = ones.copy("K") + c, ones + c, np.add(ones.copy("K"), c), ones.T.copy() + f * 2
        plain += (np.ones(c.shape, order="F") + c, ones.T + f * 2)
        return f * 2 + c, c + f * 2, c - f * 2, named + c, z * (z[::-1] * 0.7j), *plain

    values = np.random.default_rng(0).random((2, 200, 200))
    assert_unchanged_by_fuse(function, values[0].T, values[1], values[0] + 1j * values[1])


def test_a_new_scalar_or_shape_compiles_nothing():
    function = nbo.fuse(lambda x, k: np.exp(x * k) + 1)
    function(table(), 0.5)
    before = len(jit._addresses)
    assert np.array_equal(
        function(np.ones((50, 7, 3)), 0.25), np.exp(np.full((50, 7, 3), 0.25)) + 1
    )
    assert len(jit._addresses) == before


def test_numpy_answers_while_a_kernel_is_compiled(monkeypatch):
    def not_yet(plan, output):
        assert jit.has_alternative.get()
        raise jit.NotCompiled

    monkeypatch.setattr(expression, "kernel", not_yet)
    plans.forget()
    function = run("z = np.log(x.T) + 1 / y[0, :4]; x[1:] = y[1:] * 2")
    assert_unchanged_by_fuse(function, table(), table())
    assert "NumPy stood in" in outcome(nbo.fuse(function).explain, table(), table())[0][1]


def test_explain_names_the_kernels_and_what_divides_them():
    def function(x):
        scaled = x * 2
        return np.sum((scaled - np.median(scaled)) > 0, axis=0)

    assert kernels(function, table()) == [
        "kernel: multiply(a0, s0) on float64[4, 6], stored (median needs it)",
        "kernel: sum of greater(subtract(a0, s0), s1) on bool[4, 6]",
    ]
    assert "np.asarray" in nbo.fuse(lambda x: np.require(x) * 2).explain(table())


def test_a_long_loop_is_cut_into_kernels_that_repeat():
    def function(x):
        for _ in range(100):
            x = x * 0.5 + 1
        return x

    assert_unchanged_by_fuse(function, table())
    assert 2 < len(kernels(function, table())) < 8


def test_fused_functions_nest_and_take_tuples_and_keywords():
    inner = nbo.fuse(lambda x: x * 2)
    outer = nbo.fuse(lambda pair, *, y: inner(pair.first) + y)
    assert outer.explain(Pair(table(), None), y=table()).count("kernel") == 1
    assert np.array_equal(outer(Pair(table(), None), y=table()), table() * 3)
    with pytest.raises(TypeError, match="takes a function"):
        nbo.fuse(3)
