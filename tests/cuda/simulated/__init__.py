"""The parts of a GPU that the simulator lacks. The `warp_simulator` plugin installs them."""
