"""The vector kernels of depth, and the memory layouts that they share.

A *label* is one of the swept planes, and a fractional label is an int16 in sixteenths. A *tile* is a square of `LANES`
pixels a side. A *plane* is a picture whose rows are rounded up to whole tiles, with a margin of one tile on each side
that repeats the picture's edge: column x is at index `LANES + x`.
"""

from rtdefocus.simd import VECTOR_BYTES

LANES = VECTOR_BYTES
WORDS, FLOATS = LANES // 2, LANES // 4
FRACTION_BITS = 4
ONE_LABEL = 1 << FRACTION_BITS
MAX_LABELS = 2000  # so that sixteenths fit int16
