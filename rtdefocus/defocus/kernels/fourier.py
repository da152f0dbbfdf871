"""The Fourier transform of real samples, traced into straight-line code."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from rtdefocus.simd import Value, fused


def real_transform(sample: Callable[[int], Value], places: Sequence[int]) -> Iterator[tuple[int, Value, Any]]:
    """Yields (k, real, imaginary) for bins 0 to N/2 in no order, N a power of two. The two end bins have None.

    This is the conjugate-pair split radix. Its two twiddles share a cosine, which is factored out so that every
    multiplication fuses with an addition. Samples are fetched, and bins yielded, as late and as early as can be, to
    spare registers.
    """
    size = len(places)
    if size <= 2:
        values = [sample(place) for place in places]
        yield 0, sum(values[1:], values[0]), None
        if size == 2:
            yield 1, values[0] - values[1], None
        return
    even, ahead, behind = (
        {k: (real, imaginary) for k, real, imaginary in real_transform(sample, part)}
        for part in (places[::2], places[1::4], [places[-1], *places[3:-1:4]])
    )
    half, quarter = size // 2, size // 4
    odd = ahead[0][0] + behind[0][0]
    yield 0, even[0][0] + odd, None
    yield half, even[0][0] - odd, None
    yield quarter, even[quarter][0], behind[0][0] - ahead[0][0]
    for k in range(1, size // 8 + 1):
        cosine, tangent = math.cos(2 * math.pi * k / size), math.tan(2 * math.pi * k / size)
        (a_real, a_imag), (b_real, b_imag) = ahead[k], behind[k]
        if 8 * k == size:
            plus = a_real + b_real, b_real - a_real
        else:
            a_real, a_imag = fused(a_imag, tangent, a_real), fused(-a_real, tangent, a_imag)
            b_real, b_imag = fused(-b_imag, tangent, b_real), fused(b_real, tangent, b_imag)
            plus = a_real + b_real, a_imag + b_imag
            yield from _butterfly(quarter - k, half, even[quarter - k], (b_imag - a_imag, b_real - a_real), cosine)
        yield from _butterfly(k, half, even[k], plus, cosine)


def _butterfly(
    k: int, half: int, even: tuple[Value, Value], odd: tuple[Value, Value], scale: float
) -> Iterator[tuple[int, Value, Value]]:
    yield k, fused(odd[0], scale, even[0]), fused(odd[1], scale, even[1])
    yield half - k, fused(-odd[0], scale, even[0]), fused(odd[1], scale, -even[1])
