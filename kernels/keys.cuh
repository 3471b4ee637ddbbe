// Reads raw values as the order-preserving keys of gputree/backends/keys.py. Floats are read as
// integers, because CuPy compiles with flush-to-zero.

enum Kind { F32, F64, N64, I8, I16, I32, I64, U8, U16, U32, U64 };

constexpr i64 MAX_KEY = 0x7FFFFFFFFFFFFFFFLL;
constexpr i64 MIN_KEY = -MAX_KEY - 1;
constexpr i64 MISSING_KEY = MAX_KEY;

// The parameters by which a kernel takes a table, and the Raw made from them. Strides are in bytes.
#define RAW_PARAMETERS \
  const u8 *__restrict__ values, i64 row_stride, i64 column_stride, const i64 *__restrict__ kinds
#define RAW Raw{values, row_stride, column_stride, kinds}

__device__ inline i64 float_key(i64 bits, i64 magnitude, i64 infinity) {
  return magnitude > infinity ? MISSING_KEY : bits < 0 ? -magnitude : magnitude;
}

// The first place not below `wanted` in a sorted stretch, else its last. Keys lie `step` apart.
__device__ inline i64 find(const i64* keys, i64 start, i64 size, i64 wanted, int step = 1) {
  while (size > 1) {
    const i64 half = size / 2;
    if (keys[(start + half - 1) * step] < wanted) start += half;
    size -= half;
  }
  return start;
}

struct Raw {
  const u8* values;
  i64 row_stride, column_stride;
  const i64* kinds;

  __device__ i64 key(i64 row, i64 column) const {
    const u8* cell = values + row * row_stride + column * column_stride;
    const i64 kind = kinds[column];
    if (kind == F32) {
      const int bits = *reinterpret_cast<const int*>(cell);
      return float_key(bits, bits & 0x7FFFFFFF, 0x7F800000);
    }
    if (kind == I8) return *reinterpret_cast<const signed char*>(cell);
    if (kind == U8) return *cell;
    if (kind == I16) return *reinterpret_cast<const short*>(cell);
    if (kind == U16) return *reinterpret_cast<const unsigned short*>(cell);
    if (kind == I32) return *reinterpret_cast<const int*>(cell);
    if (kind == U32) return *reinterpret_cast<const u32*>(cell);
    const i64 bits = *reinterpret_cast<const i64*>(cell);
    if (kind == F64) return float_key(bits, bits & MAX_KEY, 0x7FF0000000000000LL);
    return kind == U64 ? bits ^ MIN_KEY : bits;
  }

  __device__ bool may_miss(i64 column) const { return kinds[column] <= N64; }
  __device__ bool is_missing(i64 key, i64 column) const {
    return key == MISSING_KEY && may_miss(column);
  }
};
