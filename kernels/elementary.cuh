// Logarithms and powers that equal those of gputree/backends/numpy/arithmetic.py to the bit.
#include "losses.cuh"

constexpr double SQRT_HALF = 0.7071067811865476;
constexpr double TWO_OVER_LN2 = 2.8853900817779268;
constexpr double LN2 = 0.6931471805599453;
constexpr double ONE_OVER_LN2 = 1.4426950408889634;
constexpr double LN2_HIGH = 0.6931471803691238;
constexpr double LN2_LOW = 1.9082149292705877e-10;

// The logarithm of a normal float64, by basic operations alone: libraries differ in the last bit.
__device__ inline double portable_log2(double x) {
  constexpr int FRACTION_BITS = 52;
  constexpr i64 EXPONENT_OF_HALF = 1022;  // With its bias.

  // As `frexp` would, and then with the mantissa brought near 1.
  const i64 bits = __double_as_longlong(x);
  const i64 fraction = bits & ((1LL << FRACTION_BITS) - 1);
  double mantissa = __longlong_as_double(fraction | (EXPONENT_OF_HALF << FRACTION_BITS));
  int exponent = int(bits >> FRACTION_BITS) - int(EXPONENT_OF_HALF);
  if (mantissa < SQRT_HALF) {
    mantissa *= 2.0;
    --exponent;
  }

  // atanh(s) / s in powers of s^2. Ten terms reach float64's precision.
  const double s = (mantissa - 1.0) / (mantissa + 1.0);
  const double square = s * s;
  double series = 0.0;
#pragma unroll
  for (int odd = 19; odd > 0; odd -= 2) series = series * square + 1.0 / odd;
  return double(exponent) + s * series * TWO_OVER_LN2;
}

__device__ inline double portable_log(double x) { return portable_log2(x) * LN2; }

__device__ inline double portable_exp(double x) {
  // Adding this rounds a small number to an integer, which then stands in the sum's lowest bits.
  constexpr double ROUNDER = 0x1.8p52;
  constexpr int FRACTION_BITS = 52;
  constexpr u64 EXPONENT_BIAS = 1023;
  constexpr int HIGHEST_POWER = 13;

  x = min(max(x, -MAX_EXPONENT), MAX_EXPONENT);
  const double rounded = x * ONE_OVER_LN2 + ROUNDER;
  const double doublings = rounded - ROUNDER;
  const double rest = (x - doublings * LN2_HIGH) - doublings * LN2_LOW;
  double series = 0.0;
  double factorial = 6227020800.0;  // Of HIGHEST_POWER. Unrolling makes constants of them all.
#pragma unroll
  for (int power = HIGHEST_POWER; power >= 0; --power) {
    series = series * rest + 1.0 / factorial;
    factorial /= max(power, 1);
  }
  const u64 exponent = u64(__double_as_longlong(rounded)) + EXPONENT_BIAS;
  return series * __longlong_as_double(i64(exponent << FRACTION_BITS));
}
