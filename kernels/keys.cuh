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

// How many of `keys` [size], which are sorted, lie below `wanted`, and how many up to it.
template <class T> __device__ inline i64 count_below(const T* keys, i64 size, T wanted) {
  i64 count = 0;
  while (size > 0) {
    const i64 half = size / 2;
    if (keys[count + half] < wanted) {
      count += half + 1;
      size -= half + 1;
    } else {
      size = half;
    }
  }
  return count;
}

__device__ inline i64 count_up_to(const i64* keys, i64 size, i64 wanted) {
  return wanted == MAX_KEY ? size : count_below(keys, size, wanted + 1);
}

// As `binned_keys`, of a key that is not missing. `n_edges` is 0 unless the edges are to count.
__device__ inline i64 binned_key(const i64* edges, int n_edges, i64 column, i64 key) {
  if (n_edges == 0) return key;
  return min(edges[find(edges, column * n_edges + 1, n_edges - 1, key)], MISSING_KEY - 1);
}

// A table of raw values. Strides are in bytes.
struct Table {
  const u8* values;
  i64 row_stride;             // 0 if the table is sparse.
  i64 column_stride;          // Then from one stored value to the next.
  const i64* kinds;           // [n_cols]
  const i64* row_starts;      // Of a sparse table, as in `SparseArrays`.
  const int* stored_columns;

  __device__ i64 key(i64 row, i64 column) const {
    i64 offset = row * row_stride + column * column_stride;
    if (row_stride == 0) {
      const i64 start = row_starts[row];
      const i64 size = row_starts[row + 1] - start;
      const i64 place = count_below(stored_columns + start, size, int(column));
      if (place == size || stored_columns[start + place] != column) return zero_key(column);
      offset = (start + place) * column_stride;
    }
    return key_at(offset, column);
  }

  __device__ i64 zero_key(i64 column) const { return kinds[column] == U64 ? MIN_KEY : 0; }

  __device__ i64 key_at(i64 offset, i64 column) const {
    const u8* value = values + offset;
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
#define TABLE_PARAMETERS                                                                         \
  const u8 *__restrict__ values, i64 row_stride, i64 column_stride, const i64 *__restrict__ kinds, \
      const i64 *__restrict__ row_starts, const int *__restrict__ stored_columns
#define TABLE_FROM_PARAMETERS \
  Table{values, row_stride, column_stride, kinds, row_starts, stored_columns}
