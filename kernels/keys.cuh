// Reads raw values as the order-preserving keys of gputree/backends/keys.py. Floats are read as
// integers, because CuPy compiles with flush-to-zero.
#include "records.cuh"

// How to read a column's bits. N64 is an int64 that may be missing.
enum Kind { F32, F64, N64, I8, I16, I32, I64, U8, U16, U32, U64 };

constexpr i64 MISSING_KEY = MAX_KEY;

// The bits of a float without its sign are its magnitude. Those above infinity's are NaNs.
constexpr int F32_MAGNITUDE = 0x7FFFFFFF;
constexpr i64 F64_MAGNITUDE = 0x7FFFFFFFFFFFFFFF;
constexpr i64 F32_INFINITY = 0x7F800000;
constexpr i64 F64_INFINITY = 0x7FF0000000000000;

__device__ inline i64 float_key(i64 bits, i64 magnitude, i64 infinity) {
  if (magnitude > infinity) return MISSING_KEY;
  return bits < 0 ? -magnitude : magnitude;
}

// The key of a float64 that is no NaN.
__device__ inline i64 number_key(double number) {
  const i64 bits = __double_as_longlong(number);
  const i64 magnitude = bits & F64_MAGNITUDE;
  return bits < 0 ? -magnitude : magnitude;
}

__device__ inline double number_of_key(i64 key) {
  return __longlong_as_double(key < 0 ? -key | MIN_KEY : key);
}

// The first place not below `wanted` in a sorted range, else its last. Keys lie `step` apart.
__device__ inline i64 find(const i64* keys, i64 start, i64 size, i64 wanted, int step = 1) {
  while (size > 1) {
    const i64 half = size / 2;
    if (keys[(start + half - 1) * step] < wanted) start += half;
    size -= half;
  }
  return start;
}

// A table of raw values. Strides are in bytes.
struct Table {
  const u8* values;
  i64 row_stride;
  i64 column_stride;
  const i64* kinds;  // [n_cols]

  __device__ i64 key(i64 row, i64 column) const {
    const u8* value = values + row * row_stride + column * column_stride;
    const i64 kind = kinds[column];
    if (kind == F32) {
      const int bits = *reinterpret_cast<const int*>(value);
      return float_key(bits, bits & F32_MAGNITUDE, F32_INFINITY);
    }
    if (kind == I8) return *reinterpret_cast<const signed char*>(value);
    if (kind == U8) return *value;
    if (kind == I16) return *reinterpret_cast<const short*>(value);
    if (kind == U16) return *reinterpret_cast<const unsigned short*>(value);
    if (kind == I32) return *reinterpret_cast<const int*>(value);
    if (kind == U32) return *reinterpret_cast<const u32*>(value);
    const i64 bits = *reinterpret_cast<const i64*>(value);
    if (kind == F64) return float_key(bits, bits & F64_MAGNITUDE, F64_INFINITY);
    return kind == U64 ? bits ^ MIN_KEY : bits;
  }

  __device__ bool is_missing(i64 key, i64 column) const {
    return key == MISSING_KEY && kinds[column] <= N64;
  }
};

// The parameters by which a kernel takes a table, and the Table that they make.
#define TABLE_PARAMETERS \
  const u8 *__restrict__ values, i64 row_stride, i64 column_stride, const i64 *__restrict__ kinds
#define TABLE_FROM_PARAMETERS Table{values, row_stride, column_stride, kinds}
