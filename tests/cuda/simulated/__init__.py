"""The parts of a GPU that the simulator lacks. `tests.cuda.warp_simulator` installs them."""
