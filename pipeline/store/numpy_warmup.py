"""Import this before threads hand NumPy arrays to Polars.

Polars finishes loading NumPy when it meets its first array, and fails if two threads bring one at the same moment.
"""

import numpy as np
import polars as pl

pl.Series(np.zeros(1))
