"""NumPy at a script's top level: a cloud-free vegetation map from a season of satellite scenes."""

import sys

import numpy as np

scenes = np.load(sys.argv[1])
red = scenes["red"].astype(np.float32) / 10_000
infrared = scenes["infrared"].astype(np.float32) / 10_000

greenness = (infrared - red) / (infrared + red)
greenness[red > 0.3] = np.nan  # Clouds are bright in red.

composite = np.nanmedian(greenness, axis=0)
peak = np.nanargmax(greenness, axis=0)
scores = (greenness - np.nanmean(greenness, axis=0)) / np.nanstd(greenness, axis=0)
extremes = np.nanpercentile(scores, [1, 99])
clear_pixels = np.count_nonzero(~np.isnan(greenness), axis=(1, 2))

np.savez(sys.argv[2], composite=composite, peak=peak, extremes=extremes, clear=clear_pixels)
