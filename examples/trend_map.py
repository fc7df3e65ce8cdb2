"""Map the warming trend of a cube of monthly temperatures, with gaps, in one pass.

Each pixel gets its own line, through the months that it has. Run it with
`python examples/trend_map.py`.
"""

from typing import Any

import numpy as np

import numbaops as nbo

LATITUDES = np.linspace(-85, 85, 18, dtype=np.float32)[:, None]
SHADES = np.array([*" .:-=+*#%@"])


def observations(months: int = 480, columns: int = 72) -> tuple[np.ndarray, ...]:
    """The years, a cube of anomalies in kelvin, and the true trends. Clouds and land are gaps."""
    rng = np.random.default_rng(0)
    years = 1985 + np.arange(months, dtype=np.float32) / 12
    truth = 0.02 + 0.04 * np.sin(np.radians(LATITUDES)) ** 2 + 0.01 * np.sin(np.arange(columns) / 8)
    cube = truth * (years[:, None, None] - 2005) + rng.normal(0, 0.5, (months, *truth.shape))
    cube[rng.random(cube.shape) < 0.3] = np.nan
    cube[:, 7:11, 20:32] = np.nan
    return years, cube.astype(np.float32), truth


def trends(years: np.ndarray, cube: np.ndarray) -> Any:
    """A line for each pixel that has ten years' worth of months."""
    return nbo.nanlinregress(years, cube, axis=0, min_count=120)


def main() -> None:
    """Print the map, and its mean and spread over the globe."""
    years, cube, _ = observations()
    per_decade = 10 * trends(years, cube).slope
    levels = np.clip(np.nan_to_num(1 + 12 * per_decade), 0, len(SHADES) - 1).astype(int)
    print("\n".join(map("".join, SHADES[levels])))

    area = np.cos(np.radians(LATITUDES))
    mean, spread = nbo.nanmean(per_decade, weights=area), nbo.nanstd(per_decade, weights=area)
    print(f"{mean:.2f} K per decade, with a spread of {spread:.2f}")


if __name__ == "__main__":
    main()
