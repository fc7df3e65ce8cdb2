"""Reductions of a dask array that its workers could not hold."""

import resource
from typing import Any

import numpy as np

from .common import function_of, readings, scaled

_WORKERS, _MEMORY_LIMIT = 2, "750MB"
# Chunks of 47 MB, since dask's own `nanstd` takes eight times that, and a full worker pauses.
# They make 4.5 GB: three times what both workers may use.
_CHUNK, _CHUNKS = (scaled(365), 90, 360), 96


class _OnCluster:
    number, repeat, rounds, warmup_time = 1, 3, 1, 0
    client: Any = None

    def setup(self, name: str, library: str = "numbaops") -> None:
        function_of("numbaops._dask", "register")
        self.function = function_of(library, name)
        self.client = function_of("distributed", "Client")(
            n_workers=_WORKERS,
            threads_per_worker=1,
            memory_limit=_MEMORY_LIMIT,
            host="127.0.0.1",
            dashboard_address=None,
        )
        from_delayed, concatenate = (
            function_of("dask.array", name) for name in ("from_delayed", "concatenate")
        )
        slab = from_delayed(self.client.scatter(readings(_CHUNK), broadcast=True), _CHUNK, "f4")
        # Copying stands in for a fast reader: each chunk is new memory, made when it is needed.
        self.cube = concatenate([slab] * _CHUNKS).map_blocks(np.copy)
        # Enough chunks to compile every stage of the tree.
        self.function(self.cube[:, :20].blocks[:20], axis=0).compute()

    def teardown(self, *params: Any) -> None:
        # asv calls this after a skipped set-up too.
        if self.client:
            self.client.close()


class Time(_OnCluster):
    """Along time, beside `dask.array`'s own."""

    params = (["nanmean", "nanstd"], ["numbaops", "dask.array"])
    param_names = ("function", "library")

    def time_along_time(self, *params: Any) -> None:
        self.function(self.cube, axis=0).compute()


class Memory(_OnCluster):
    """The most memory that a worker process ever held, its interpreter included."""

    params = ("nanstd",)
    param_names = ("function",)
    unit = "bytes"

    def track_worker_peak(self, name: str) -> int:
        self.function(self.cube, axis=0).compute()
        usages = self.client.run(resource.getrusage, resource.RUSAGE_SELF)
        return max(usage.ru_maxrss for usage in usages.values()) * 1024
