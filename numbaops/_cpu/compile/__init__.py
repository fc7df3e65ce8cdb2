"""From Python functions and LLVM instructions to machine code, and its cache on disk."""
