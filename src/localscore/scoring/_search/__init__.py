"""Exact nearest-neighbour search, and all the code that emits LLVM instructions."""
