"""The maths of each reduction, written once for every back end.

`base` has the interface, and most modules reduce one array. The `comoment` modules accumulate two,
or one with weights, and `fits` turns those into statistics. `cumulative`, `windows`, `ewm` and
`fills` serve the scans and moving functions, and the `gradients` modules serve autodiff.
"""
