"""A binary arithmetic coder, driven by small neural networks that learn from each bit as it is coded.

Every model is written once for both directions: `code` takes the bit when encoding and ignores it when
decoding, and returns the bit either way. There is no floating point, so every machine decodes alike.
"""

import math
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numpy.typing import NDArray

from hapweave.agic.models.lanes import UNITS, VALUES, advance, backward, bit_length, forward

F = TypeVar("F", bound=Callable[..., Any])
Pointer = Any  # what `lanes.address` returns
widen: Any = np.int64  # inside a kernel, this is what `int` is

LOW, HIGH, WINDOW, USED, SIZE, DECODING = range(6)  # a coder's registers; its bytes follow them
REGISTERS = 6
TOP_SHIFT = 48
RANGE_MASK = (1 << 56) - 1
MOST_FEATURES = 24
MIXER_SIZE = (MOST_FEATURES + 2) * VALUES * UNITS
SUREST = 16 * 256 - 1  # log odds are in 1/256 bit
_INNER: dict[str, Any] = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}
LEAST_ERROR = 256  # smaller errors are saved up to this, which is quick and has no bias
STEPS, SAVED_ERROR = range(2)  # a mixer's registers


def step(function: F) -> F:
    """Compile a part of a kernel, to be inlined into its callers."""
    return cast(F, numba.njit(forceinline=True, error_model="numpy", **_INNER)(function))


def routine(function: F) -> F:
    """Compile a part of a kernel that is called from many places."""
    return cast(F, numba.njit(error_model="numpy", **_INNER)(function))


def _chances() -> NDArray[np.uint16]:
    """The chance, in 1/65536, for log odds from -16 to 16 bits in steps of 1/64 bit."""
    one = 1 << 60
    ratio = 2 * one
    for _ in range(6):
        ratio = math.isqrt(ratio * one)
    odds, chances = math.isqrt(ratio * one), []
    for _ in range(1024):
        chances.append(min(65535, (odds << 16) // (odds + one)))
        odds = odds * ratio >> 60
    return np.array([65536 - chance for chance in reversed(chances)] + chances, np.uint16)


CHANCES = _chances()


def new_mixers(count: int) -> NDArray[np.int32]:
    """Untrained mixers. Each holds registers, output weights by gate, and a row for each feature value."""
    spare = np.zeros(count * MIXER_SIZE + UNITS, np.int32)
    start = -spare.ctypes.data // 4 % UNITS  # a row is one cache line
    mixers = spare[start : start + count * MIXER_SIZE]
    layers = mixers.reshape(count, -1, VALUES, UNITS)
    unit = np.arange(UNITS)
    layers[:, 1] = (1 - 2 * (unit & 1)) * (20 + (unit >> 1)) << 15
    layers[:, 2] = (unit >> 1) * 3 % 8 * 8 + 1 << 14
    return mixers


def new_encoder(most_bytes: int) -> NDArray[np.int64]:
    most_bytes += 4096
    coder = np.empty(REGISTERS + most_bytes // 8 + 1, np.int64)
    coder[:REGISTERS] = 0, RANGE_MASK, 0, 0, most_bytes, 0
    return coder


def finish(coder: NDArray[np.int64]) -> bytes:
    """The bytes of an encoder. A decoder reads zeros past their end, so one more byte is enough."""
    if coder[USED] > coder[SIZE]:
        raise MemoryError
    return coder[REGISTERS:].view(np.uint8)[: coder[USED]].tobytes() + bytes([coder[HIGH] >> TOP_SHIFT])


def new_decoder(data: bytes) -> NDArray[np.int64]:
    coder = np.frombuffer(bytearray(bytes(8 * REGISTERS) + data + bytes(8 - len(data) % 8)), np.int64)
    coder[:REGISTERS] = 0, RANGE_MASK, int.from_bytes(data[:7].ljust(7, b"\0"), "big"), 7, len(data), 1
    return coder


@step
def log2(value: int) -> int:
    """Roughly 256 times the logarithm of a positive number below 2**55."""
    length = bit_length(value)
    return (length << 8) + ((value << 9) >> length) - 512


@step
def level(value: int) -> int:
    """A count on a scale of half bits: 0, 1, 2, 3, 4-5, 6-7, 8-11 and so on."""
    return (log2(value) >> 7) + (value == 1) if value > 0 else 0


@step
def _code_chance(coder: Pointer, data: Pointer, chance: int, bit: int) -> int:
    """Code a bit that is 1 with the given chance, from 1 to 65535 in 65536."""
    low, high = coder[LOW], coder[HIGH]
    middle = low + ((high - low) >> 16) * chance
    if coder[DECODING]:
        bit = widen(coder[WINDOW] <= middle)
    if bit:
        high = middle
    else:
        low = middle + 1
    while (low ^ high) >> TOP_SHIFT == 0:
        used = coder[USED]
        if coder[DECODING]:
            coder[WINDOW] = (coder[WINDOW] << 8 & RANGE_MASK) | (
                widen(data[used]) if used < coder[SIZE] else 0
            )
        elif used < coder[SIZE]:
            data[used] = high >> TOP_SHIFT
        coder[USED] = used + 1
        low = low << 8 & RANGE_MASK
        high = (high << 8 & RANGE_MASK) | 255
    coder[LOW], coder[HIGH] = low, high
    return bit


@step
def code(
    coder: Pointer, data: Pointer, mixer: Pointer, features: tuple, gate: int, prior: int, bit: int
) -> int:
    """Code a bit and learn from it. The mixer corrects the log odds `prior`; features and gate are bytes."""
    odds = max(-SUREST, min(SUREST, prior + forward(mixer, features, gate)))
    chance = widen(CHANCES[np.uint64((odds >> 2) + 1024)])
    bit = _code_chance(coder, data, chance, bit)
    error = (bit << 16) - chance
    if abs(error) < LEAST_ERROR:
        error += mixer[SAVED_ERROR]
        mixer[SAVED_ERROR] = error if abs(error) < LEAST_ERROR else 0
    if abs(error) >= LEAST_ERROR:
        mixer[STEPS] = steps = min(mixer[STEPS] + 1, 1 << 30)
        rate = 32 + (200 >> (bit_length(steps >> 10) >> 1))
        backward(mixer, features, gate, error * rate >> 8, error * rate * 3 >> 10)
    return bit


@step
def mixer_at(mixers: Pointer, number: int) -> Pointer:
    return advance(mixers, number * MIXER_SIZE)


@routine
def code_count(coder: Pointer, data: Pointer, mixer: Pointer, first: int, second: int, value: int) -> int:
    """Code a number below 2**31 - 1 as its length and then its bits, given two bytes of context."""
    value += 1
    length, place, result, measuring = 0, 0, 1, True
    while measuring or place > 0:
        if measuring:
            node, bit = length, widen(value >> (length + 1) > 0)
        else:
            place -= 1
            node, bit = 32 + min(length, 13) * 16 + (result if result < 16 else 0), value >> place & 1
        features = (node, first, second, node * 29 + first * 7, node * 37 + second * 11)
        bit = code(coder, data, mixer, features, node, 0, bit)
        if measuring:
            length += bit
            place, measuring = length, bit == 1 and length < 30
        else:
            result = result * 2 + bit
    return result - 1
