"""The measurements behind docs/performance.md. Run each as `python -m benchmarks.NAME`."""

import os

os.environ["OPENBLAS_NUM_THREADS"] = os.environ["OMP_NUM_THREADS"] = "1"
