"""Running a program's text with and without its statements rewritten, and making random ones."""

import contextlib
import io
import random
import textwrap
import traceback
import warnings
from unittest import mock

import numpy as np

from numbaops import accel
from numbaops.accel import _switch
from numbaops.accel._statements import loading, sites, steps

PRELUDE = """
import numpy as np
rng = np.random.default_rng(0)
a, b = rng.random((2, 6, 20)) + 0.5
c, n = a.astype("f4"), rng.integers(0, 6, (6, 20))
f, row, mask = np.asfortranarray(b), b[0] - 1, n > 2
"""


def describe(value, with_owner):
    """All that a program could learn of a value."""
    if isinstance(value, tuple | list):
        return [describe(x, with_owner) for x in value]
    if not isinstance(value, np.ndarray | np.generic):
        return value if isinstance(value, int | float | str) else type(value).__name__
    if value.dtype == object:
        return describe(value.tolist(), with_owner)
    strides = [gap for gap, n in zip(value.strides, value.shape, strict=True) if n > 1]
    # The sign of a NaN depends on which operand the processor takes it from.
    bits = np.where(value != value, np.nan, value) if value.dtype.kind == "f" else value
    is_own = with_owner and value.flags.owndata
    kind = type(value).__name__, value.dtype, value.dtype.metadata
    return kind, value.shape, strides, is_own, bits.tobytes()


def run(source, *, rewritten, min_size=1, has_gates=True):
    """Its variables, output, warnings and error. The original may run under the gates too."""
    source = PRELUDE + textwrap.dedent(source)
    code, names, error = compile(source, "program.py", "exec"), {"__name__": "program"}, None
    with (
        mock.patch.object(_switch, "included", () if rewritten else None),
        mock.patch.object(sites, "_PASSES_TO_COMPILE", 0),
        mock.patch.object(steps, "LEAST_PASSES", 0),
        accel.enabled(min_size) if rewritten or has_gates else contextlib.nullcontext(),
        warnings.catch_warnings(record=True, action="always") as heard,
        contextlib.redirect_stdout(io.StringIO()) as output,
    ):
        code = loading.rewritten_script(code, source.encode()) if rewritten else code
        try:
            exec(code, names)
        except Exception as caught:
            frames = traceback.extract_tb(caught.__traceback__)[1:]
            error = repr(caught), [(x.name, x.lineno, x.colno, x.end_colno) for x in frames]
    # NumPy's results for an `np.memmap` are views of new arrays, where ours are those arrays.
    with_owner = "memmap" not in source
    return {
        "variables": [(name, describe(value, with_owner)) for name, value in names.items()],
        "output": output.getvalue(),
        "warnings": [(str(x.message), x.filename, x.lineno) for x in heard],
        "error": error,
    }


def assert_same(source, **options):
    want, got = (run(source, rewritten=x, **options) for x in (False, True))
    for key in ("error", "warnings", "output"):
        assert got[key] == want[key], source
    pairs = zip(got["variables"], want["variables"], strict=True)
    assert not [ours[0] for ours, theirs in pairs if ours != theirs], source
    return want


_HELPERS = """
import warnings
class Noisy:
    __array_ufunc__ = None
    def __init__(self): self.plain = a
    def __mul__(self, other): print("mul", np.shape(other)); return other
    __rmul__ = __add__ = __radd__ = __mul__
    @property
    def computed(self): print("property"); return b
class Sub(np.ndarray):
    def __array_finalize__(self, other): print("finalize")
    def __setitem__(self, *item): print("set"); super().__setitem__(*item)
class Place:
    def __index__(self): print("index"); return 1
def spoil():
    global b
    a[0] += 1; b = b + 1
    return a
def mapped(mode): return np.memmap(PATH, float, mode, shape=a.shape)
mm = mapped("w+"); mm[:] = b; twin, other = np.asarray(mapped("r+")), np.asarray(mapped("r+"))
noisy, alias, held, sub, place = Noisy(), a, [a, b], b.copy().view(Sub), Place()
cells = np.empty(2, object); cells[0] = cells[1] = first = b.copy()
gaps, zeros = np.where(mask, np.nan, b), b * (n > 0)
spread = np.broadcast_arrays(b[0].copy(), a[:1])[0]
tagged = b.astype(np.dtype(float, metadata={1: 2}))
x = y = z = None
k, s, op = 0, 0.5, np.negative
"""
# Each target with the expressions that read its memory, in one way or another.
_TARGETS = {
    "a": ("a", "alias", "held[0]", "noisy.plain"),
    "n": ("n",),
    "c": ("c",),
    "twin": ("twin", "other", "mm"),
    "mm": ("mm", "other"),
}
_READS = (
    *("{}", "{}[::-1]", "{}[:, ::-1]", "{}[1]", "{}[1, 1]", "{}[1, 1, ...]", "{}.max()"),
    *("np.roll({}, 1, 0)", "{}[n[:, 0]]", "{}.astype(float)"),
)
_USUAL = ("a", "b", "c", "n", "row", "b[:, :1]", "2", "s", "held[k]", "mm")
_ODD = ("f", "mask", "0", "1e308", "spoil()", "noisy", "noisy.computed", "unbound", "a.T", "sub")
_ODD += ("np.float32(3)", "np.ma.array(b)", "b[place]", "b[:place]", "gaps", "cells[k]", "b[n + 9]")
_ODD += ("(b * 2, b / zeros)[k]", "len([b / zeros])", "mm.astype('f4')", "(b * 1j)", "tagged")
# Programs share their kernels, since these are few and seldom nested.
_FORMS = (
    "({} + {})",
    "({} * {})",
    "({} * a + alias)",
    "({} *\n {})",
    "op({})",
    "np.where({} > 1, {}, s)",
)
# Whole numbers have the same sums with our rounding and with NumPy's.
_FORMS += (
    "np.floor({} + a).sum(axis=0)",
    "(np.floor({} + a)\n.cumsum(0))",
    "np.add.reduce(np.floor({} + a))",
)
_WARNING_FORMS = (
    "({} / zeros)",
    "({} / zeros)",
    "np.sqrt({} - b)",
    "({} * gaps)",
    "({} / zeros + {})",
)
_STORES = (
    "{0}[:] = {1}",
    "{0}[...] = {1}",
    "{0}[1:] = {1}[:-1] * s",
    "{0} += {1}",
    "{0}[mask] = 1",
)
_STATEMENTS = (
    *("x = {}", "a = {} + b", "held[0] -= {}", "noisy.plain += {}", "y = a[{} + b > 2]"),
    *("z = ({} - a).argmax(1)", "print(type({}))", "cells[k] = {} * b", "sub[:] = {} * b"),
    *("spread[:] = row * s", "y = (lambda p: p * {})(a)", "y = [{} * j for j in (s, n)]"),
    *(
        "x = gaps + 0; np.nanmean([x, gaps * 3], 0, out=x)",
        "n += mask",
        "a /= zeros",
        "c -= c[1]",
        "x = {} * a; x[0] = 7",
    ),
)
_CONTEXTS = (
    *("np.errstate(all='ignore')", "np.errstate(all='ignore')", "np.errstate(all='raise')"),
    *("warnings.catch_warnings(action='error')", "np.errstate(all='call', call=print)"),
)
# What may be different at a statement's next turn.
_CHANGES = ("k = 1 - k", "s = 3", "op = np.sqrt", "op = print", "alias = a.copy()", "b = sub")
_CHANGES += (
    "b = f",
    "s = noisy",
    "b = a",
    "zeros = zeros * 0",
    "b = tagged",
    "a.flags.writeable = False",
)
_VARIABLES = "a, b, c, n, k, s, op, alias, zeros, twin, mm"


def random_program(seed, path):
    """A loop over a few statements with aliases, side effects, warnings and errors.

    It may be in a function, and it maps a file at `path`.
    """
    pick = random.Random(seed)

    def expression(operand=None):
        forms = _WARNING_FORMS if pick.random() < (0.6 if operand else 0.15) else _FORMS
        form = pick.choice(forms)
        parts = [pick.choice(_ODD if pick.random() < 0.25 else _USUAL) for _ in "xy"]
        return form.format(operand or parts[0], parts[1])

    def statement():
        if pick.random() < 0.5:
            return pick.choice(_STATEMENTS).format(expression())
        target = pick.choice([*_TARGETS])
        read = pick.choice(_READS).format(pick.choice(_TARGETS[target]))
        return pick.choice(_STORES).format(target, expression(read))

    def guarded(text):
        if pick.random() < 0.5:
            text = f"with {pick.choice(_CONTEXTS)}:\n{textwrap.indent(text, '    ')}"
        # Later statements would hide wrong data, by overwriting it or making it infinite.
        look = "seen.append([x, y, z, *map(np.array, (a, c, n, mm, first))]); heal()"
        return f"try:\n{textwrap.indent(text, '    ')}\nexcept Exception as e: note(e)\n{look}"

    lines = [*[guarded(statement()) for _ in range(14)], *pick.sample(_CHANGES, 2)]
    body = "for _ in range(3):\n" + textwrap.indent("\n".join(lines), "    ")
    if seed % 2:
        body = textwrap.indent(f"global x, y, z\n{body}\nreturn {_VARIABLES}", "    ")
        body = f"def main({_VARIABLES}):\n{body}\nresult = main({_VARIABLES})"
    return f"PATH = {str(path)!r}{_HELPERS}{_REPORTS}{body}"


_REPORTS = """
import traceback
seen, kept = [], [(x, x.copy()) for x in (a, c, n, twin)]
def heal():
    for array, values in kept: array.flags.writeable and np.copyto(array, values)
def note(e):
    print(repr(e), [(x.name, x.lineno, x.colno) for x in traceback.extract_tb(e.__traceback__)])
"""
