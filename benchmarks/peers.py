"""Measure numbaops beside whichever peers are installed, and draw the README's chart.

    python -m benchmarks.peers docs/peers.svg

It prints four Markdown tables: the chart's tasks, those of order, labels and bins, the windows, and
the known losses. Every answer is compared with NumPy's, or else with ours, before it is timed.
"""

import functools
import importlib
import importlib.util
import math
import sys
import time
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from .common import readings

Call = Callable[[], Any]
_ROUNDS, _SECONDS_PER_ROUND = 5, 0.1


class Race(NamedTuple):
    """One task. Each contender, given the library that its name starts with, prepares a call."""

    title: str
    contenders: dict[str, Callable[[Any], Call]]


def _duel(name: str, label: str, array: np.ndarray, **options: Any) -> Race:
    def plain(library: Any) -> Call:
        return functools.partial(getattr(library, name), array, **options)

    return Race(f"{name}, {label}", {"numbaops": plain, "numpy": plain})


def _reduction(name: str, label: str, array: np.ndarray, **options: Any) -> Race:
    title, contenders = _duel(name, label, array, **options)

    def on_torch(torch: Any) -> Call:
        return functools.partial(getattr(torch, name), torch.from_numpy(array), *options.values())

    def on_jax(jax: Any) -> Call:
        jax.config.update("jax_enable_x64", True)
        function = jax.jit(functools.partial(getattr(jax.numpy, name), **options))
        held = jax.numpy.asarray(array)
        return lambda: function(held).block_until_ready()

    if array.itemsize > 2:
        contenders |= dict.fromkeys(["numbagg", "bottleneck"], contenders["numpy"])
    return Race(title, contenders | {"torch": on_torch, "jax": on_jax})


def _unique(label: str, ids: np.ndarray, inverse: bool) -> Race:
    def plain(library: Any) -> Call:
        return functools.partial(library.unique, ids, return_inverse=inverse)

    def on_pandas(pandas: Any) -> Call:
        if inverse:
            return lambda: pandas.factorize(ids, sort=True)[::-1]
        return lambda: np.sort(pandas.unique(ids))

    def on_torch(torch: Any) -> Call:
        return functools.partial(torch.unique, torch.from_numpy(ids), return_inverse=inverse)

    def on_polars(polars: Any) -> Call:
        series = polars.Series(ids)
        return lambda: series.unique().sort()

    def by_sorting() -> np.ndarray:
        ordered = np.sort(ids)
        return ordered[np.r_[True, ordered[1:] != ordered[:-1]]]

    contenders = {"numbaops": plain, "numpy": plain, "pandas": on_pandas, "torch": on_torch}
    if not inverse:
        contenders |= {"polars": on_polars, "numpy sort and mask": lambda numpy: by_sorting}
    return Race(f"unique{' with inverse' * inverse}, {label}", contenders)


def _races() -> Iterator[Race]:
    table = readings((5000, 5000))
    whole = np.nan_to_num(table) - 285
    yield _reduction("sum", "float32 5000 x 5000, rows", whole, axis=1)
    yield _reduction("nansum", "float32 5000 x 5000, rows", table, axis=1)
    yield _reduction("nansum", "float32 5000 x 5000, columns", table, axis=0)
    yield _reduction("nansum", "float16 5000 x 5000, rows", (table / 99).astype("f2"), axis=1)
    yield _reduction("nansum", "float64 10 x 10", table[:10, :10].astype("f8"), axis=None)
    yield _reduction("signbit", "float32 5000 x 5000", whole)
    cube = readings((365, 180, 360))
    for name in ("nanmean", "nanstd", "nanmax", "nanargmax", "nancumsum"):
        yield _reduction(name, "float32 365 x 180 x 360, along time", cube, axis=0)
    rng = np.random.default_rng(0)
    for distinct, inverse in [(2000, False), (5_000_000, False), (200_000, True)]:
        ids = rng.choice(rng.integers(2**62, size=distinct), 5_000_000)
        yield _unique(f"5 million int64 drawn from {distinct:,}", ids, inverse)


def _median(label: str, array: np.ndarray, axis: int | None) -> Race:
    title, contenders = _duel("nanmedian", label, array, axis=axis)

    def on_polars(polars: Any) -> Call:
        return polars.Series(array.ravel(), nan_to_null=True).median

    contenders |= dict.fromkeys(["numbagg", "bottleneck"], contenders["numpy"])
    return Race(title, contenders | ({"polars": on_polars} if axis is None else {}))


def _by_label(name: str, label: str, array: np.ndarray, codes: np.ndarray) -> Race:
    def ours(nbo: Any) -> Call:
        return lambda: nbo.reduce_by(array, codes, name, axis=0).values

    def in_a_loop(numpy: Any) -> Call:
        function, groups = getattr(numpy, name), range(codes.max() + 1)
        return lambda: np.array([function(array[codes == k], axis=0) for k in groups])

    def on_pandas(pandas: Any) -> Call:
        table = pandas.DataFrame(array.reshape(len(array), -1))
        return lambda: table.groupby(codes).agg(name[3:]).to_numpy().reshape(-1, *array.shape[1:])

    def on_numbagg(numbagg: Any) -> Call:
        function = getattr(numbagg, f"group_{name}")
        return lambda: np.moveaxis(function(array, codes, axis=0), -1, 0)

    contenders = {"numbaops": ours, "numpy": in_a_loop, "pandas": on_pandas, "numbagg": on_numbagg}
    return Race(f"{name}, {label}", contenders)


def _order_labels_and_bins() -> Iterator[Race]:
    rng, cube = np.random.default_rng(0), readings((365, 180, 360))
    yield _median("float32 25 x 800 x 800, along frames", readings((25, 800, 800)), 0)
    yield _median("float32 365 x 180 x 360, along time", cube, 0)
    yield _median("float32 365 x 180 x 360, whole", cube, None)
    line = rng.standard_normal(5_000_000)
    yield _duel("sort", "5 million float64", line)
    yield _duel("argsort", "5 million float64", line)
    for name in ("nanmean", "nanmedian"):
        yield _by_label(name, "float32 365 x 180 x 360, by month", cube, np.arange(365) // 31)
    for name in ("nansum", "nanstd"):
        codes = rng.integers(100, size=line.size)
        yield _by_label(name, "5 million float64, by 100 labels", line, codes)
    yield _duel("bincount", "5 million int64 below 1,000", rng.integers(1000, size=line.size))
    yield _duel("histogram", "5 million float64, 256 bins", line, bins=256)
    yield _duel("searchsorted", "a million float64 in 5 million", np.sort(line), v=line[: 10**6])


def _moving(name: str, label: str, array: np.ndarray, **options: Any) -> Race:
    title, contenders = _duel(name, label, array, **options)
    # numbagg's deviation has no `ddof`, and takes 1.
    alike = _duel(name, label, array, ddof=1, **options)[1] if name == "move_std" else contenders
    ours = alike["numpy"]
    return Race(title, {"numbaops": ours, "bottleneck": ours, "numbagg": contenders["numpy"]})


def _windows() -> Iterator[Race]:
    cube, line = readings((365, 180, 360)), readings((5_000_000,), "f8")
    for array, label, window in [
        (cube, "float32 365 x 180 x 360", 15),
        (line, "5 million float64", 500),
    ]:
        for name in ("move_mean", "move_std", "move_max", "move_median"):
            options = {"window": window, "min_count": window // 2, "axis": 0}
            yield _moving(name, f"{label}, by {window}", array, **options)
        yield _moving("move_exp_nanmean", label, array, alpha=0.05, axis=0)
        yield _moving("ffill", label, array, axis=0)


def _losses() -> Iterator[Race]:
    rng = np.random.default_rng(0)
    line, codes = rng.random(1000), rng.integers(10, size=100)
    yield _duel("isnan", "float64 10 x 10", rng.random((10, 10)))
    yield _duel("bincount", "100 int64, with weights", codes, weights=line[:100])
    yield _duel("sort", "50,000 rounded float32", rng.standard_normal(50_000, "f4").round(1))
    yield _duel("prod", "float32 200 x 200, columns", rng.random((200, 200), "f4") + 0.5, axis=0)
    yield _reduction("sum", "float32 1000 x 1000, columns", rng.random((1000, 1000), "f4"), axis=0)


def _agree(got: Any, want: Any) -> bool:
    """Loosely, since the point is that each does the same task, however accurately."""
    if isinstance(want, tuple):
        return all(map(_agree, got, want))
    if want.dtype.kind != "f":
        return np.array_equal(got, want)
    return np.allclose(np.asarray(got), want, rtol=0.02, atol=1, equal_nan=True)


def _measure(race: Race) -> dict[str, float]:
    """Each contender's best time. They take turns, so a noisy spell hits them all."""
    calls = {}
    for name, prepare in race.contenders.items():
        if importlib.util.find_spec(library := name.split()[0]):
            try:
                calls[name] = prepare(importlib.import_module(library))
            except AttributeError:
                print(f"{name} has no {race.title.split(',')[0]}", file=sys.stderr)
    want = calls.get("numpy", calls["numbaops"])()
    for name, call in calls.items():
        if not _agree(call(), want):
            raise AssertionError(f"{name} disagrees on {race.title}")
    best = dict.fromkeys(calls, math.inf)
    for _ in range(_ROUNDS):
        for name, call in calls.items():
            # The last contender's threads may still be spinning.
            time.sleep(0.05)
            deadline = time.perf_counter() + _SECONDS_PER_ROUND
            while (start := time.perf_counter()) < deadline:
                call()
                best[name] = min(best[name], time.perf_counter() - start)
    return best


def _fastest_peer(times: dict[str, float]) -> str:
    return min(times.keys() - {"numbaops"}, key=times.__getitem__)


def _milliseconds(seconds: float) -> str:
    return np.format_float_positional(seconds * 1e3, 3, fractional=False, trim="-")


def _draw(results: dict[str, dict[str, float]], path: str) -> None:
    from matplotlib import pyplot, rcParams

    rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "numbaops"})
    figure, axes = pyplot.subplots(figsize=(10, 0.42 * len(results) + 1), layout="constrained")
    rows, peers = np.arange(len(results)), [_fastest_peer(times) for times in results.values()]
    for offset, colour, legend, names in [
        (-0.2, "#1f6feb", "numbaops", ["numbaops"] * len(peers)),
        (0.2, "#b0b7c0", "fastest peer", peers),
    ]:
        gains = [t["numpy"] / t[name] for t, name in zip(results.values(), names, strict=True)]
        bars = axes.barh(rows + offset, gains, 0.4, color=colour, label=legend)
        labels = [f"{x:.1f} {name}" for x, name in zip(gains, names, strict=True)]
        axes.bar_label(bars, [text.removesuffix(" numbaops") for text in labels], padding=3, size=8)
    axes.set_yticks(rows, list(results))
    axes.set(xscale="log", xlabel="times as fast as NumPy", ylim=(len(results) - 0.4, -0.6))
    axes.set_xlim(0.7, 2 * axes.get_xlim()[1])
    axes.xaxis.set_major_formatter("{x:g}")
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False, loc="upper right")
    figure.savefig(path, metadata={"Date": None})


def _tabulate(races: Iterator[Race]) -> dict[str, dict[str, float]]:
    print("\n| Task | numbaops (ms) | NumPy (ms) | Fastest peer (ms) | Lead over it |")
    print("|---|--:|--:|--:|--:|")
    results = {}
    for race in races:
        times = results[race.title] = _measure(race)
        if len(times) == 1:
            continue
        peer = _fastest_peer(times)
        ours, theirs = (_milliseconds(times[name]) for name in ("numbaops", peer))
        numpys = _milliseconds(times["numpy"]) if "numpy" in times else ""
        lead = times[peer] / times["numbaops"]
        print(f"| {race.title} | {ours} | {numpys} | {peer} {theirs} | {lead:.2g}x |", flush=True)
    return results


def main(chart: str) -> None:
    """Print the tables, and draw the chart into the file `chart`."""
    _draw(_tabulate(_races()), chart)
    _tabulate(_order_labels_and_bins())
    _tabulate(_windows())
    _tabulate(_losses())


if __name__ == "__main__":
    main(*sys.argv[1:])
