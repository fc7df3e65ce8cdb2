"""What `--profile` says of a costly line that stayed: the reason, and what the user could do."""

import re
import sys

# By the start of a reason for declining.
_FOR_REASONS = {
    "under min_size": "Replace the loop by one call with axis=, or by nbo.reduce_by.",
    "its kernel was being compiled": "Run the program again: kernels are cached.",
    "too little work": "Nothing to do: it would take longer to load a kernel.",
    "NumPy is as quick": "Nothing to do: our function would call NumPy's.",
    "NumPy's order": 'Pass kind="stable" to a sort, or call the nbo function.',
    "NumPy warns": "If it warns, mend the cause or put it inside np.errstate(all='ignore').",
    "np.errstate": "Let np.errstate only warn or ignore here.",
    "an import failed": "Rename a file that hides a module, or else reinstall numbaops.",
    "dtype": "Convert the data to a numeric dtype.",
    "the attribute": "Assign the attribute to a variable first.",
    "a ": "Pass plain NumPy arrays.",
}
_FOR_OTHER_REASONS = "A direct call of an nbo function, or nbo.fuse, may take it."
_FILES = re.compile(r"\b(load|save|read|write|open|to_(csv|parquet|netcdf)|zipfile)|npyio")
_PRODUCTS = re.compile(r"\b(dot|matmul|einsum|tensordot|linalg)\b| @ ")


def explain(call: str, source: str, label: str, reason: str) -> list[str]:
    """The reason and the advice.

    Args:
        call: The full name of the library's Python function that the line was in, if any.
        source: The text of the line.
        label: What was declined in that call, if anything.
        reason: Why it was.
    """
    package, function = call.partition(".")[0], call.rpartition(".")[2]
    if package == "importlib":
        return ["It imports a module.", "Import only what the program uses."]
    if _FILES.search(call or source):
        return ["It reads or writes files.", "Consider a quicker format, or memory mapping."]
    # Another library's small calls of NumPy say nothing of where its time goes.
    is_step = label.startswith(("np.", "ndarray.")) and package not in ("", "numpy", "xarray")
    if label and not is_step:
        advice = (text for start, text in _FOR_REASONS.items() if reason.startswith(start))
        return [f"Declined ({label}): {reason}.", next(advice, _FOR_OTHER_REASONS)]
    if _PRODUCTS.search(f"{call} {source}"):
        return ["It is linear algebra.", "Check that NumPy's BLAS uses all of your cores."]
    if package in sys.stdlib_module_names:
        return [
            f"It is in {call}, of Python's own library.",
            "If it waits for workers, profile one.",
        ]
    if package:
        return [
            f"It is in {package}'s {function}, which isn't accelerated.",
            f"Try --include {package} if that does its own arithmetic, or an nbo function.",
        ]
    return [
        "It is Python code, work on small arrays, or a C function that we don't have.",
        "Work on whole arrays, or compile the loop with numba.njit.",
    ]
