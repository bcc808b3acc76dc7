"""One module an executable: parse, call one function, report."""

import os

# Set before NumPy loads, or its BLAS starts a thread a core whatever --threads says.
os.environ["OPENBLAS_NUM_THREADS"] = "1"
