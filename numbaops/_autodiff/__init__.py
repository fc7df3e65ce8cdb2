"""The ops that exist for tensors and graph symbols, and the reverse sweep over them."""
