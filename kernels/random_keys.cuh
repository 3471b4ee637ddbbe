// Draws a key between two others, by the operations of `random_cuts` in
// gputree/backends/numpy/scan_random.py.
//
// Float32s go by their bits in both directions, because the card takes subnormal ones for zero.
#include "hashing.cuh"
#include "keys.cuh"

// The keys of the largest finite floats, which stand in for infinities.
constexpr i64 LARGEST_F32 = F32_INFINITY - 1;
constexpr i64 LARGEST_F64 = F64_INFINITY - 1;

// The least normal float32, as a key and as a value. Each key below it is one step more than 0.
constexpr i64 LEAST_NORMAL_F32_KEY = 1 << 23;
constexpr double LEAST_NORMAL_F32 = 0x1p-126;
constexpr double F32_SUBNORMAL_STEP = 0x1p-149;
constexpr double F32_SUBNORMAL_STEPS_IN_ONE = 0x1p149;

// A float64 has this many more bits of fraction than a float32, and so much more bias in its
// exponent.
constexpr int EXTRA_FRACTION_BITS = 52 - 23;
constexpr i64 EXTRA_BIAS = i64(1023 - 127) << 52;

// The value of a float's key, or the nearest finite one.
__device__ inline double finite_value(i64 key, bool is_f32) {
  const i64 largest = is_f32 ? LARGEST_F32 : LARGEST_F64;
  const i64 bits = min(key < 0 ? -key : key, largest);
  double magnitude;
  if (!is_f32) {
    magnitude = __longlong_as_double(bits);
  } else if (bits < LEAST_NORMAL_F32_KEY) {
    magnitude = double(bits) * F32_SUBNORMAL_STEP;
  } else {
    magnitude = __longlong_as_double((bits << EXTRA_FRACTION_BITS) + EXTRA_BIAS);
  }
  return key < 0 ? -magnitude : magnitude;
}

// The key of a value, which is rounded toward zero if the column holds float32s.
__device__ inline i64 key_toward_zero(double value, bool is_f32) {
  const double magnitude = value < 0 ? -value : value;
  const i64 bits = __double_as_longlong(magnitude) & F64_MAGNITUDE;
  i64 key;
  if (!is_f32) {
    key = bits;
  } else if (magnitude < LEAST_NORMAL_F32) {
    key = i64(magnitude * F32_SUBNORMAL_STEPS_IN_ONE);
  } else {
    key = (bits - EXTRA_BIAS) >> EXTRA_FRACTION_BITS;
  }
  return value < 0 ? -key : key;
}

// The key of a value that lies evenly from the key `low` to below the key `high`, which is greater.
__device__ inline i64 draw_key(u64 random_bits, i64 low, i64 high, i64 kind) {
  const double share = double(i64(random_bits >> 11)) * 0x1p-53;  // 53 bits, within [0, 1).
  i64 key;
  if (kind <= F64) {
    const bool is_f32 = kind == F32;
    const double low_value = finite_value(low, is_f32);
    const double high_value = finite_value(high, is_f32);
    key = key_toward_zero(low_value * (1.0 - share) + high_value * share, is_f32);
  } else {
    const u64 distance = u64(high) - u64(low);
    key = i64(u64(low) + u64(share * double(distance)));
  }
  return max(min(key, high - 1), low);
}

struct DrawnCut {
  i64 key;
  int missing_left;
};

// The cut of a column whose known keys run from `low` to `high`.
__device__ inline DrawnCut draw_cut(
    u64 path, i64 column, i64 kind, i64 low, i64 high, bool has_missing) {
  if (low >= high) return {low, 0};  // No cut lies between known values.
  const u64 random_bits = mix(path ^ mix(~u64(column)));
  return {draw_key(random_bits, low, high, kind), has_missing && (random_bits & 1) != 0};
}
