"""The engine for kernels with regular access: teams of threads over packs of elements."""
