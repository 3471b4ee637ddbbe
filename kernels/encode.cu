// Raw values to one-byte codes.
#include "records.cuh"
#include "keys.cuh"

constexpr int WORD = 16;  // Codes are stored and loaded this many at a time.

// A thread takes one cell.
//
//   keys  [n_cols, n_rows]
extern "C" __global__ void sample_keys(RAW_PARAMETERS, i64 n_rows, i64 n_cols, i64* keys) {
  const i64 cell = i64(blockIdx.x) * blockDim.x + threadIdx.x;
  if (cell < n_rows * n_cols) keys[cell] = RAW.key(cell % n_rows, cell / n_rows);
}

// A block takes `block_rows` rows, counted from `start`, and WORD columns, whose edges it holds in
// shared memory. A thread bisects for a row's WORD values and stores their codes at once.
//
// The edges lie in the order of a heap. In sorted order, the ones that a step of bisection chooses
// among would be a power of two apart, and so in the same few banks.
//
//   edges  [n_cols, n_codes]
//   codes  [n_rows, stride], where stride is n_cols rounded up to WORD
extern "C" __global__ void __launch_bounds__(256, 2) encode(
    RAW_PARAMETERS, const i64* __restrict__ edges, int n_cols, int n_codes, i64 start, i64 stop,
    i64 block_rows, u8* __restrict__ codes) {
  __shared__ i64 bounds[WORD][MAX_CODES];
  const int n_words = (n_cols + WORD - 1) / WORD, first = blockIdx.x % n_words * WORD;
  const int width = min(WORD, n_cols - first);
  for (int cell = threadIdx.x; cell < width * MAX_CODES; cell += blockDim.x) {
    const int j = cell / MAX_CODES, place = cell % MAX_CODES;
    if (!place) continue;
    const int depth = 31 - __clz(place), code = (2 * place + 1) * (MAX_CODES / 2 >> depth) - MAX_CODES;
    bounds[j][place] = code < n_codes ? edges[i64(first + j) * n_codes + code] : MAX_KEY;
  }
  __syncthreads();

  const Raw raw = RAW;
  start += blockIdx.x / n_words * block_rows;
  stop = min(stop, start + block_rows);
  for (i64 row = start + threadIdx.x; row < stop; row += blockDim.x) {
    u32 words[4] = {0, 0, 0, 0};
#pragma unroll
    for (int j = 0; j < WORD; ++j) {
      if (j >= width) continue;
      const i64 key = raw.key(row, first + j);
      int place = 1;
#pragma unroll
      for (int step = 1; step < MAX_CODES; step *= 2) place = 2 * place + (bounds[j][place] < key);
      const int below = place - MAX_CODES;
      words[j / 4] |= u32(raw.is_missing(key, first + j) ? MISSING_CODE : below + 1) << j % 4 * 8;
    }
    *reinterpret_cast<uint4*>(codes + row * n_words * WORD + first) =
        make_uint4(words[0], words[1], words[2], words[3]);
  }
}
