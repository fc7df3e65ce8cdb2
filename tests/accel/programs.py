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
from numbaops.accel._statements import loading, operands, sites

PRELUDE = """
import numpy as np
rng = np.random.default_rng(0)
a, b = rng.random((2, 6, 20)) + 0.5
c, n = a.astype("f4"), rng.integers(0, 6, (6, 20))
f, row, mask = np.asfortranarray(b), b[0] - 1, n > 2
"""


def describe(value):
    """All that a program could learn of a value."""
    if isinstance(value, tuple | list):
        return [describe(x) for x in value]
    if not isinstance(value, np.ndarray | np.generic):
        return value if isinstance(value, int | float | str) else type(value).__name__
    if value.dtype == object:
        return describe(value.tolist())
    strides = [gap for gap, n in zip(value.strides, value.shape, strict=True) if n > 1]
    # The sign of a NaN depends on which operand the processor takes it from.
    bits = np.where(value != value, np.nan, value) if value.dtype.kind == "f" else value
    return type(value), value.dtype, value.shape, strides, value.flags.owndata, bits.tobytes()


def run(source, *, rewritten, min_size=1):
    """Its variables, output, warnings and error, under the accelerator's gates."""
    source = PRELUDE + textwrap.dedent(source)
    code, names, error = compile(source, "program.py", "exec"), {"__name__": "program"}, None
    with (
        mock.patch.object(_switch, "included", () if rewritten else None),
        mock.patch.object(sites, "_PASSES_TO_COMPILE", 0),
        mock.patch.object(operands, "LEAST_PASSES", 0),
        accel.enabled(min_size),
        warnings.catch_warnings(record=True, action="always") as heard,
        contextlib.redirect_stdout(io.StringIO()) as output,
    ):
        code = loading.rewritten_script(code, source.encode()) if rewritten else code
        try:
            exec(code, names)
        except Exception as caught:
            frames = traceback.extract_tb(caught.__traceback__)[1:]
            error = repr(caught), [(x.name, x.lineno, x.colno, x.end_colno) for x in frames]
    return {
        "variables": [(name, describe(value)) for name, value in names.items()],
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
class Noisy:
    __array_ufunc__ = None
    def __init__(self): self.plain = a
    def __mul__(self, other): print("mul", np.shape(other)); return other
    __rmul__ = __add__ = __radd__ = __mul__
    @property
    def computed(self): print("property"); return b
def spoil():
    global b
    a[0] += 1; b = b + 1
    return a
noisy, alias, held = Noisy(), a, [a, b]
"""
_USUAL = ("a", "b", "c", "n", "row", "alias", "a[::-1]", "b[:, :1]", "2", "0.5", "held[1]")
_ODD = ("f", "mask", "0", "1e308", "spoil()", "noisy", "noisy.plain", "noisy.computed", "unbound")
_ODD += ("a.T", "np.float32(3)", "np.ma.array(b)")
_FORMS = (
    *("({} + {})", "({} - {})", "({} * {})", "({} / {})", "({} *\n {})", "({} ** 2)", "(-{})"),
    *("np.sqrt({})", "np.maximum({}, {})", "np.where({} > 1, {}, {})", "np.clip({}, 0.7, 2)"),
    *("({} + a).sum(axis=0)", "np.mean({} * b)", "({} - c).astype('f4')", "np.roll({} + a, 1, 0)"),
)
_STATEMENTS = (
    *("a = {}", "x = {}", "a += {}", "c *= {}", "a[:] = {}", "b[1:] = ({} + a)[:-1]"),
    *("held[0] -= {}", "noisy.plain += {}", "n[:] = {}", "y = a[{} + b > 2]", "b[{} > a] = 1"),
    *("z = ({} - a).argmax(1)", "z = np.max({} - a, axis=0)", "print(np.shape({}))"),
)


def random_program(seed):
    """A few statements with aliases, side effects, warnings and errors, in a function or not."""
    pick = random.Random(seed)

    def expression(depth):
        if not depth or pick.random() < 0.15:
            return pick.choice(_ODD if pick.random() < 0.1 else _USUAL)
        form = pick.choice(_FORMS)
        return form.format(*[expression(depth - 1) for _ in range(form.count("{}"))])

    lines = [pick.choice(_STATEMENTS).format(expression(2)) for _ in range(4)]
    lines[1] = f"try:\n    {lines[1]}\nexcept Exception as error:\n    print(repr(error))"
    body = "\n".join(lines)
    if seed % 2:
        header = "def main(a, c):\n    global x, y, z\n    for _ in range(2):\n"
        body = f"{header}{textwrap.indent(body, ' ' * 8)}\n    return a\nresult = main(a, c)"
    return _HELPERS + body
