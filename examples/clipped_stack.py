"""Combine exposures of one star field into a clean image, by sigma clipping each pixel's values.

Every frame has noise, cosmic-ray hits and dead pixels, and a satellite crosses one of them. Run it
with `python examples/clipped_stack.py`.
"""

import numpy as np

import numbaops as nbo

SKY, NOISE = 300.0, 8.0


def scene(size: int = 200) -> np.ndarray:
    """The true image: forty stars on an even sky."""
    rng, pixels = np.random.default_rng(0), np.arange(size)
    image = np.full((size, size), SKY)
    for row, column, peak in rng.uniform(0, [size, size, 2000], (40, 3)):
        image += peak * np.exp(-np.add.outer((pixels - row) ** 2, (pixels - column) ** 2) / 4)
    return image


def exposures(image: np.ndarray, count: int = 20) -> np.ndarray:
    """The frames, along the first axis, with NaN for a dead pixel."""
    rng = np.random.default_rng(1)
    frames = rng.normal(image, NOISE, (count, *image.shape)).astype(np.float32)
    hits = rng.random(frames.shape) < 0.005
    frames[hits] += rng.uniform(500, 60_000, hits.sum())
    frames[3] += 900 * np.eye(len(image))
    frames[rng.random(frames.shape) < 0.01] = np.nan
    return frames


def combined(frames: np.ndarray) -> np.ndarray:
    """Each pixel's clipped mean. A few hits among twenty values would inflate a plain `std`."""
    return nbo.sigma_clipped_stats(frames, axis=0, sigma=4, stdfunc="mad_std").mean


def error(estimate: np.ndarray, image: np.ndarray) -> float:
    """The root of the mean squared difference."""
    return float(np.sqrt(np.mean((estimate - image) ** 2)))


if __name__ == "__main__":
    image = scene()
    frames = exposures(image)
    stack = combined(frames)
    print(f"error of the mean:         {error(nbo.nanmean(frames, axis=0), image):6.1f}")
    print(f"error of the median:       {error(nbo.nanmedian(frames, axis=0), image):6.1f}")
    print(f"error of the clipped mean: {error(stack, image):6.1f}")
    print(f"sky level:                 {nbo.sigma_clipped_stats(stack).median:6.0f}")
