"""The SIMD engine: `drivers` loop over `boxes`, with `steps` that are emitted on `vectors`."""
