"""What kernels need to know of the processor before Numba is loaded."""

import numpy as np

_EXTENSIONS = np.show_config(mode="dicts").get("SIMD Extensions", {})
_IN_USE = {*_EXTENSIONS.get("baseline", ()), *_EXTENSIONS.get("found", ())}

REGISTER_BYTES = 64 if _IN_USE & {"AVX512F", "X86_V4"} else 32  # NumPy 2.4 changed the name.
"""The widest vector that one instruction handles, or on Arm two. Any width gives right results."""
