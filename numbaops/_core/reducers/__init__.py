"""The maths of each reduction, written once for every back end.

`base` has the interface. `sums`, `moments`, `extremes`, `logic` and `groups` reduce one array. The
`comoment` modules accumulate two, or one with weights, and `fits` turns those into statistics.
`windows`, `ewm` and `fills` serve the moving functions, and the `gradients` modules autodiff.
"""
