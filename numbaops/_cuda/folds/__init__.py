"""Kernels with regular access, for any reducer or formula: teams of threads over packs."""
