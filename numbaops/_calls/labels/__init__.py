"""What reductions and scans by label do around their kernels, written once for both back ends."""
