// The logarithms of quantised weights, as in gputree/backends/numpy/arithmetic.py.
#include "elementary.cuh"
#include "objective.cuh"

// What a quantised weight of 1 counts as in `xlog2x`.
constexpr double XLOG2X_UNIT = COUNTS_ONLY ? 1.0 : WEIGHT_UNIT;

// `x log2(x)` of a quantised weight, and 0 for 0.
__device__ inline double xlog2x(i64 weight) {
  const double x = double(weight) * XLOG2X_UNIT;
  return weight != 0 ? x * portable_log2(x) : 0.0;
}
