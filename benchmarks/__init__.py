"""The asv suite. `peers` is a script: it measures other libraries too, and draws the chart."""
