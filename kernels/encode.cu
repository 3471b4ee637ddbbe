// Raw values to keys, and to one-byte codes.
#include "codes.cuh"
#include "collective.cuh"
#include "keys.cuh"

// A thread takes one value of the table. Blocks only share out the threads.
extern "C" __global__ void sample_keys(
    TABLE_PARAMETERS,
    i64 n_rows,
    i64 n_cols,
    i64* keys) {  // [n_cols, n_rows], written
  const i64 index = thread_in_grid();
  if (index >= n_rows * n_cols) return;
  const Table table = TABLE_FROM_PARAMETERS;
  keys[index] = table.key(index % n_rows, index / n_rows);
}

// A column's edges form a search tree, which lies in the order of a heap: the root at 1, and the
// children of `place` at `2 * place` and the next. In sorted order, the edges that one step of a
// bisection chooses among would be a power of two apart, and so in the same few banks.
//
// Returns the code whose edge belongs at `place`.
__device__ inline int code_at_heap_place(int place) {
  const int depth = 31 - __clz(place);
  const int half_spacing = (MAX_CODES / 2) >> depth;
  return (2 * place + 1) * half_spacing - MAX_CODES;
}

// The code of a key that is not missing.
__device__ inline int bisect(const i64* heap, i64 key) {
  int place = 1;
#pragma unroll
  for (int step = 1; step < MAX_CODES; step *= 2) {
    place = 2 * place + (heap[place] < key);  // Without a branch: this is the hot loop.
  }
  const int edges_below = place - MAX_CODES;
  return edges_below + 1;
}

// A block takes `block_rows` rows and CODES_PER_LOAD columns, whose edges it holds in shared
// memory. A thread takes one row at a time, bisects for its values, and stores their codes at once.
extern "C" __global__ void __launch_bounds__(256, 2) encode(
    TABLE_PARAMETERS,
    const i64* __restrict__ edges,  // [n_cols, n_codes]
    int n_cols,
    int n_codes,
    i64 start_row,
    i64 stop_row,
    i64 block_rows,
    u8* __restrict__ codes) {  // [n_rows, n_cols rounded up to CODES_PER_LOAD], written
  __shared__ i64 heaps[CODES_PER_LOAD][MAX_CODES];
  const int n_groups = (n_cols + CODES_PER_LOAD - 1) / CODES_PER_LOAD;
  const int first_column = blockIdx.x % n_groups * CODES_PER_LOAD;
  const int width = min(CODES_PER_LOAD, n_cols - first_column);

  for (int index = threadIdx.x; index < width * MAX_CODES; index += blockDim.x) {
    const int j = index / MAX_CODES;
    const int place = index % MAX_CODES;
    if (place == 0) continue;
    const int code = code_at_heap_place(place);
    heaps[j][place] = code < n_codes ? edges[i64(first_column + j) * n_codes + code] : MAX_KEY;
  }
  __syncthreads();

  const Table table = TABLE_FROM_PARAMETERS;
  const i64 block_start = start_row + blockIdx.x / n_groups * block_rows;
  const i64 block_stop = min(stop_row, block_start + block_rows);
  for (i64 row = block_start + threadIdx.x; row < block_stop; row += blockDim.x) {
    u32 words[4] = {0, 0, 0, 0};  // Four codes in each.
#pragma unroll
    for (int j = 0; j < CODES_PER_LOAD; ++j) {
      if (j >= width) continue;
      const i64 key = table.key(row, first_column + j);
      const int bin = bisect(heaps[j], key);
      const u32 code = table.is_missing(key, first_column + j) ? MISSING_CODE : bin;
      words[j / 4] |= code << (j % 4 * 8);
    }
    u8* row_codes = codes + row * n_groups * CODES_PER_LOAD;
    *reinterpret_cast<uint4*>(row_codes + first_column) =
        make_uint4(words[0], words[1], words[2], words[3]);
  }
}
