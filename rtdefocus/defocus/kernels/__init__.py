"""The two kernels: `measure` turns tiles into features, and `decode` turns features into answers.

Both hold one tile in each lane of a vector, so that after loading no step needs a shuffle. Arrays between them are
items × tiles, with the tiles row by row and padded to a whole number of vectors.
"""

from rtdefocus.simd import VECTOR_BYTES

LANES = VECTOR_BYTES // 4
