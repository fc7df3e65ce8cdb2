"""The descriptions of parameters that many functions share. `public` adds them to docstrings."""

USUAL_ARGS = {
    "a": "The values.",
    "axis": "The axis or axes to reduce. The default is all of them.",
    "dtype": "The type of the result. The default is NumPy's.",
    "out": "An array to write the result to.",
    "keepdims": "Keep the reduced axes, with length 1.",
    "where": "A mask of the values to include.",
    "min_count": "A slice with fewer values gives NaN, without a warning.",
}
