# Functions of single numbers. Those without library calls vectorise, and agree on all computers.

cdef union DoubleBits:
    double value
    int64_t bits


cdef union FloatBits:
    float value
    int32_t bits


ctypedef fused number_t:
    float
    double
    int32_t
    int64_t


cdef inline bint is_nan(number_t x) noexcept:
    if number_t is int32_t or number_t is int64_t:
        return False
    else:
        return x != x


cdef inline number_t larger(number_t a, number_t b) noexcept:
    """NaN if either is."""
    cdef number_t chosen = a if a > b else b
    return a if is_nan[number_t](a) else chosen


cdef inline number_t smaller(number_t a, number_t b) noexcept:
    """NaN if either is."""
    cdef number_t chosen = a if a < b else b
    return a if is_nan[number_t](a) else chosen


# A real of 1.5 * 2^(digits - 1) has units in its last place, so adding it rounds to nearest even
# and leaves the integer in the low bits. An integer is small if it is below a third of that.

cdef inline int32_t small_integer_of_float(float x) noexcept:
    cdef FloatBits rounder, rounded
    rounder.value = 3 << (FLT_MANT_DIG - 2)
    rounded.value = x + rounder.value
    return rounded.bits - rounder.bits


cdef inline int64_t small_integer_of_double(double x) noexcept:
    cdef DoubleBits rounder, rounded
    rounder.value = <int64_t>3 << (DBL_MANT_DIG - 2)
    rounded.value = x + rounder.value
    return rounded.bits - rounder.bits


cdef inline double double_of_small_integer(int64_t x) noexcept:
    cdef DoubleBits rounder, raised
    rounder.value = <int64_t>3 << (DBL_MANT_DIG - 2)
    raised.bits = rounder.bits + x
    return raised.value - rounder.value


cdef inline float _limited(float x, float limit) noexcept:
    """NaN stays NaN. Two comparisons with constants would keep callers from vectorising."""
    return copysignf(limit if fabsf(x) > limit else x, x)


cdef inline double _power_of_two(int64_t exponent) noexcept:
    cdef DoubleBits power
    power.bits = <int64_t>(<uint64_t>(exponent + 1023) << 52)
    return power.value


cdef inline double _exp_plus(double x, double addend) noexcept:
    """exp(x) + addend for |x| < 700, to nine digits even where an addend of -1 cancels."""
    cdef int64_t doublings = small_integer_of_double(x * M_LOG2E)
    cdef double r = x - double_of_small_integer(doublings) * M_LN2
    cdef double square = r * r
    cdef double high = (1 / 720.0 + r * (1 / 5040.0)) + square * (1 / 40320.0)
    cdef double middle = (1 / 24.0 + r * (1 / 120.0)) + square * high
    cdef double series = r + square * ((1 / 2.0 + r * (1 / 6.0)) + square * middle)
    cdef double scale = _power_of_two(doublings)
    return scale * series + (scale + addend)


cdef inline double _tanh(double x) noexcept:
    cdef double grown = _exp_plus(2 * x, -1)
    return copysign(grown / (grown + 2), x)


cdef inline float real_exp(float x) noexcept:
    return <float>_exp_plus(_limited(x, 110), 0)


cdef inline float real_sigmoid(float x) noexcept:
    return <float>(1 / _exp_plus(-_limited(x, 110), 1))


cdef inline float real_tanh(float x) noexcept:
    return <float>_tanh(_limited(x, 10))


cdef inline float real_erf(float x) noexcept:
    """tanh of an odd polynomial, which is a minimax fit to the relative error on [0, 4]."""
    cdef double t = _limited(x, 4)
    cdef double s = t * t
    cdef double low = 1.1283792461 + s * (0.10276989743 - s * 1.9543361356e-4)
    cdef double middle = -6.1462504447e-4 + s * 8.4461845847e-5
    cdef double high = -4.7546426778e-6 + s * (2.2158895829e-8 + s * 5.6893803232e-9)
    return <float>_tanh(t * (low + (s * s * s) * (middle + (s * s) * high)))


cdef inline float real_mod(float a, float b) noexcept:
    cdef float rest = fmodf(a, b)
    if rest == 0:
        return copysignf(0, b)
    return rest + b if (rest < 0) != (b < 0) else rest


cdef inline float real_shifted(float x, float shift) noexcept:
    """x / 2^shift. No float32 survives a longer shift than the limit."""
    return <float>(x * _power_of_two(-<int32_t>_limited(shift, 300)))


cdef inline int64_t integer_div(int64_t a, int64_t b) noexcept:
    # The CPU would trap on the lowest integer over -1.
    return -a if b == -1 else a // b


cdef inline int64_t integer_mod(int64_t a, int64_t b) noexcept:
    cdef int64_t rest = a - integer_div(a, b) * b
    return rest + b if rest and (rest < 0) != (b < 0) else rest


cdef inline int64_t integer_pow(int64_t base, int64_t exponent) noexcept:
    """A negative power is a quotient, and drops its fraction."""
    cdef int64_t power = 1
    if exponent < 0:
        if base != 1 and base != -1:
            return 0
        exponent &= 1
    while exponent:
        if exponent & 1:
            power *= base
        base *= base
        exponent >>= 1
    return power


ctypedef fused product_t:
    int64_t
    int128_t


cdef inline product_t shifted_right(product_t x, int64_t shift) noexcept:
    """x / 2^shift to the nearest integer, ties to even, for a shift of at least 1."""
    cdef product_t halves = x >> (shift - 1)  # GCC would not vectorise a shift of a constant.
    cdef product_t is_tie = halves & (halves << (shift - 1) == x)
    return (halves + 1) >> 1 & ~is_tie


cdef inline int64_t shortened_product(int64_t a, int64_t b, int64_t bits) noexcept:
    """a * b / 2^bits, made odd if that is inexact, so that a further shift of 2 rounds rightly."""
    cdef int64_t mask = (<int64_t>1 << bits) - 1, low = (a & mask) * b
    return (a >> bits) * b + (low >> bits) | ((low & mask) + mask) >> bits


cdef inline int128_t integer_shifted(int128_t x, int64_t shift) noexcept:
    """x / 2^shift, rounded; or, if that is beyond 2^66, some number that saturates as it would."""
    if shift > 0:
        return shifted_right(x, min(shift, 127))
    cdef int64_t left = -max(shift, -66)
    cdef int128_t limit = <int128_t>1 << (66 - left)
    return max(-limit, min(x, limit)) * (<int128_t>1 << left)


cdef inline float uniform_from(uint64_t bits) noexcept:
    return <float>(<int32_t>(bits >> 40) * _power_of_two(-24))


cdef inline float normal_from(uint64_t bits) noexcept:
    """Box and Muller's transform of the two halves."""
    cdef double radius = sqrt(-2 * log(((bits >> 32) + 1) * _power_of_two(-32)))
    return <float>(radius * cos(2 * M_PI * <uint32_t>bits * _power_of_two(-32)))
