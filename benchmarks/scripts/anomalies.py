"""xarray: anomalies, their smoothed extremes and trends, from daily maps of temperature."""

import sys

import numpy as np
import xarray as xr

# numbagg compiles its kernels in every process. That would swamp the plain run, and flatter us.
xr.set_options(use_numbagg=False)

values = np.load(sys.argv[1])["kelvin"]
days = xr.date_range("2020-01-01", periods=len(values))
latitudes = np.linspace(-70, 70, values.shape[1])
kelvin = xr.DataArray(values, {"time": days, "lat": latitudes}, ("time", "lat", "lon"))

months = kelvin.groupby("time.month")
anomaly = months - months.mean()
weekly = anomaly.rolling(time=7, center=True, min_periods=4).mean()
area = np.cos(np.radians(kelvin.lat))

np.savez(
    sys.argv[2],
    warm_spells=weekly.quantile(0.9, "time").values,
    variability=anomaly.resample(time="YS").std().values,
    global_mean=weekly.weighted(area).mean(("lat", "lon")).values,
    trend=anomaly.polyfit("time", 1).polyfit_coefficients.sel(degree=1).values,
)
