"""All that touches Numba's and LLVM's internals."""
