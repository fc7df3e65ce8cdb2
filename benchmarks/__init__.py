"""The asv suite. `peers` is a script: it measures other libraries too, and draws the chart."""

import os

# Benchmarks time the optimised kernels, so they wait for them. Those of start-up turn this back on.
os.environ["NUMBAOPS_BACKGROUND_COMPILE"] = "0"
