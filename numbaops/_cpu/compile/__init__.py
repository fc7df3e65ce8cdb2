"""From Python functions and LLVM instructions to machine code, which is kept on disk."""
