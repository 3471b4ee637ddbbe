// Cumulative sums per node, column and code: `clear`, then `count`, then `accumulate`.
//
//   pool   [n_slots, n_cols, n_stats, n_codes]
//   drawn  [n_nodes, n_drawn]: the columns to fill, unless `n_drawn` is 0, which means all
#include "records.cuh"
#include "collective.cuh"
#include "entries.cuh"

constexpr int WORD = 16;

// The column that comes `j`th for a node.
__device__ inline i64 column_at(const i64* drawn, int n_drawn, i64 node, i64 j) {
  return n_drawn ? drawn[node * n_drawn + j] : j;
}

// The blocks of one x share a node's slot.
extern "C" __global__ void clear(
    const i64* __restrict__ nodes, const i64* __restrict__ drawn, int n_drawn, int n_cols,
    i64 column_cells, Sum* pool) {
  Sum* sums = pool + record<Node>(nodes, blockIdx.x).slot * n_cols * column_cells;
  for (i64 j = blockIdx.y; j < (n_drawn ? n_drawn : n_cols); j += gridDim.y) {
    Sum* column = sums + column_at(drawn, n_drawn, blockIdx.x, j) * column_cells;
    for (i64 cell = threadIdx.x; cell < column_cells; cell += blockDim.x) column[cell] = 0;
  }
}

// Add a piece's entries to `sums`, which starts at column `first`.
template <bool IN_SHARED>
__device__ inline void count_piece(
    const u8* codes, i64 stride, const int* rows, const Target* targets, const double* weights,
    const Node& node, const Piece& piece, int first, int width, int n_codes, int stats, Sum* sums) {
  const int skipped = first % WORD;
  for (i64 entry = piece.start + threadIdx.x; entry < piece.start + piece.size; entry += blockDim.x) {
    const uint4 loaded = *reinterpret_cast<const uint4*>(codes + rows[entry] * stride + first - skipped);
    const Addend add = addend(node, targets, weights, entry);
    // Lanes start at different columns, or a column of few values would make their atomics queue.
    for (int turn = 0, j = lane_id() % width; turn < width; ++turn, j = j + 1 < width ? j + 1 : 0) {
      const int byte = skipped + j;
      const u32 word = byte < 8 ? (byte < 4 ? loaded.x : loaded.y) : byte < 12 ? loaded.z : loaded.w;
      Sum* bin = sums + i64(j) * stats * n_codes + (word >> byte % 4 * 8 & 0xFF);
      add_entry<IN_SHARED>(bin, n_codes, stats, add);
    }
  }
}

// A block takes one piece of a node and `group` columns, which divides WORD. It counts in shared
// memory and adds to the pool once at the end. Where one column's classes do not fit there, it adds
// to the pool directly: so many counters see little contention.
//
//   codes  [n_rows, stride], by row
//   rows, targets, weights  by entry
extern "C" __global__ void __launch_bounds__(512) count(
    const u8* __restrict__ codes, i64 stride, const int* __restrict__ rows,
    const Target* __restrict__ targets, const double* __restrict__ weights,
    const i64* __restrict__ nodes, const i64* __restrict__ pieces, int n_cols, int n_codes,
    int n_classes, int group, int in_shared, Sum* pool) {
  extern __shared__ __align__(8) u8 memory[];
  const int n_groups = (n_cols + group - 1) / group, first = blockIdx.x % n_groups * group;
  const int width = min(group, n_cols - first), stats = n_stats(n_classes);
  const Piece piece = record<Piece>(pieces, blockIdx.x / n_groups);
  const Node& node = record<Node>(nodes, piece.node);
  Sum* sums = pool + (node.slot * n_cols + first) * stats * n_codes;
  if (!in_shared) {
    count_piece<false>(
        codes, stride, rows, targets, weights, node, piece, first, width, n_codes, stats, sums);
    return;
  }

  Sum* local = reinterpret_cast<Sum*>(memory);
  const int cells = width * stats * n_codes;
  for (int cell = threadIdx.x; cell < cells; cell += blockDim.x) local[cell] = 0;
  __syncthreads();
  count_piece<true>(
      codes, stride, rows, targets, weights, node, piece, first, width, n_codes, stats, local);
  __syncthreads();
  for (int cell = threadIdx.x; cell < cells; cell += blockDim.x)
    if (local[cell]) add_global(sums + cell, local[cell]);
}

// As `count`, for `group` of a node's drawn columns. Their codes share a row's few memory sectors.
extern "C" __global__ void __launch_bounds__(512) count_drawn(
    const u8* __restrict__ codes, i64 stride, const int* __restrict__ rows,
    const Target* __restrict__ targets, const double* __restrict__ weights,
    const i64* __restrict__ nodes, const i64* __restrict__ pieces, int n_cols, int n_codes,
    int n_classes, int group, int in_shared, Sum* pool, const i64* __restrict__ drawn, int n_drawn) {
  extern __shared__ __align__(8) u8 memory[];
  const int n_groups = (n_drawn + group - 1) / group, first = blockIdx.x % n_groups * group;
  const int width = min(group, n_drawn - first), stats = n_stats(n_classes);
  const Piece piece = record<Piece>(pieces, blockIdx.x / n_groups);
  const Node& node = record<Node>(nodes, piece.node);
  const i64 each = i64(stats) * n_codes;
  const int cells = in_shared ? int(width * each) : 0;
  Sum *local = reinterpret_cast<Sum*>(memory), *sums = pool + node.slot * n_cols * each;
  drawn += piece.node * n_drawn + first;
  for (int cell = threadIdx.x; cell < cells; cell += blockDim.x) local[cell] = 0;
  __syncthreads();
  for (i64 entry = piece.start + threadIdx.x; entry < piece.start + piece.size; entry += blockDim.x) {
    const u8* own = codes + rows[entry] * stride;
    const Addend add = addend(node, targets, weights, entry);
    for (int turn = 0, j = lane_id() % width; turn < width; ++turn, j = j + 1 < width ? j + 1 : 0) {
      const i64 column = drawn[j];
      if (in_shared) add_entry<true>(local + j * each + own[column], n_codes, stats, add);
      else add_entry<false>(sums + column * each + own[column], n_codes, stats, add);
    }
  }
  __syncthreads();
  for (int cell = threadIdx.x; cell < cells; cell += blockDim.x)
    if (local[cell]) add_global(sums + drawn[cell / int(each)] * each + cell % int(each), local[cell]);
}

// A warp takes one line of codes: one statistic of one column of one node. It makes the line
// cumulative, and subtracts it from the slot `parents[node]`, unless that is -1.
extern "C" __global__ void accumulate(
    const i64* __restrict__ nodes, const i64* __restrict__ parents, const i64* __restrict__ drawn,
    int n_drawn, i64 n_nodes, int n_cols, int n_codes, int n_classes, Sum* pool) {
  const i64 stats = n_stats(n_classes), slot_lines = n_cols * stats;
  const i64 lines = n_drawn ? n_drawn * stats : slot_lines, index = warp_in_grid() / lines;
  if (index >= n_nodes) return;
  const i64 own = warp_in_grid() % lines;
  const i64 line = column_at(drawn, n_drawn, index, own / stats) * stats + own % stats;
  const i64 slot = record<Node>(nodes, index).slot, parent = parents[index];
  Sum* sums = pool + (slot * slot_lines + line) * n_codes;
  Sum carry = 0;
  for (int base = 0; base < n_codes; base += 32) {
    const int code = base + lane_id();
    const Sum running = carry + warp_scan(code < n_codes ? sums[code] : Sum(0));
    carry = __shfl_sync(ALL_LANES, running, 31);
    if (code >= n_codes) continue;
    sums[code] = running;
    if (parent >= 0) pool[(parent * slot_lines + line) * n_codes + code] -= running;
  }
}
