// Sums per distinct key of one column of one node. Unless said otherwise, a block takes one piece
// of a Count's entries: a Piece whose `node` is the number of the Count.
//
//   line_keys  [n_lines]
//   sums       [n_lines, n_stats], zeroed; lines that stay empty are dropped by the driver
#include "records.cuh"
#include "keys.cuh"
#include "collective.cuh"
#include "entries.cuh"

constexpr int SHARED_SUMS = 2048;

// For Counts with a line per level. Few lines are summed in shared memory; many see little
// contention in global memory.
extern "C" __global__ void __launch_bounds__(256, 1) tally_levels(
    RAW_PARAMETERS, const int* __restrict__ rows, const Target* __restrict__ targets,
    const double* __restrict__ weights, const i64* __restrict__ nodes,
    const i64* __restrict__ counts, const i64* __restrict__ pieces, int n_classes, i64* line_keys,
    i64* sums) {
  __shared__ i64 local[SHARED_SUMS];
  const Piece piece = record<Piece>(pieces, blockIdx.x);
  const Count count = record<Count>(counts, piece.node);
  const Node& node = record<Node>(nodes, count.node);
  const Raw raw = RAW;
  const int stats = n_stats(n_classes);
  const int n_local = count.size * stats <= SHARED_SUMS ? int(count.size) * stats : 0;
  sums += count.start * stats;
  for (int cell = threadIdx.x; cell < n_local; cell += blockDim.x) local[cell] = 0;
  if (piece.start == node.start)
    for (i64 line = threadIdx.x; line < count.size; line += blockDim.x)
      line_keys[count.start + line] = line < count.n_levels ? line : MISSING_KEY;
  __syncthreads();

  for (i64 entry = piece.start + threadIdx.x; entry < piece.start + piece.size; entry += blockDim.x) {
    const i64 key = raw.key(rows[entry], count.column);
    const i64 line = raw.is_missing(key, count.column) ? count.n_levels
                     : count.two_way                   ? key > count.key
                                                       : key;
    const Addend add = addend(node, targets, weights, entry);
    if (n_local) add_entry<true>(local + line * stats, 1, stats, add);
    else add_entry<false>(sums + line * stats, 1, stats, add);
  }
  __syncthreads();
  for (int cell = threadIdx.x; cell < n_local; cell += blockDim.x)
    if (local[cell]) add_global(sums + cell, local[cell]);
}

// For Counts that are in the pool. Here a block takes a whole Count.
//
//   pool  [n_slots, n_cols, n_stats, n_codes], cumulative over codes
extern "C" __global__ void tally_pool(
    const Sum* __restrict__ pool, const i64* __restrict__ nodes, const i64* __restrict__ counts,
    int n_cols, int n_codes, int n_classes, i64* line_keys, i64* sums) {
  const Count count = record<Count>(counts, blockIdx.x);
  const int stats = n_stats(n_classes);
  pool += (record<Node>(nodes, count.node).slot * n_cols + count.column) * stats * n_codes;
  for (i64 cell = threadIdx.x; cell < count.size * stats; cell += blockDim.x) {
    const i64 line = cell / stats;
    const Sum* codes = pool + cell % stats * n_codes;
    const bool missing = line == count.n_levels;
    sums[count.start * stats + cell] = missing ? codes[MISSING_CODE] : codes[line + 1] - codes[line];
    if (cell % stats == 0) line_keys[count.start + line] = missing ? MISSING_KEY : line;
  }
}

// For the other Counts, first: list each entry's key and its Count, from `firsts[count]` on.
extern "C" __global__ void list_keys(
    RAW_PARAMETERS, const int* __restrict__ rows, const i64* __restrict__ nodes,
    const i64* __restrict__ counts, const i64* __restrict__ firsts, const i64* __restrict__ pieces,
    i64* __restrict__ keys, int* __restrict__ groups) {
  const Piece piece = record<Piece>(pieces, blockIdx.x);
  const Count count = record<Count>(counts, piece.node);
  const i64 shift = firsts[piece.node] - record<Node>(nodes, count.node).start;
  for (i64 entry = piece.start + threadIdx.x; entry < piece.start + piece.size; entry += blockDim.x) {
    keys[entry + shift] = RAW.key(rows[entry], count.column);
    groups[entry + shift] = int(piece.node);
  }
}

// Add the entries of a whole warp to one line, with one atomic for each statistic that they have.
__device__ inline void add_warp(i64* line, int stats, const Addend& add) {
  const auto add_sum = [&](int stat, i64 amount) {
    amount = warp_sum(amount);
    if (lane_id() == 0) add_global(line + stat, amount);
  };
  for (u32 waiting = ALL_LANES; waiting;) {
    const int term = __shfl_sync(ALL_LANES, add.term, __ffs(waiting) - 1);
    add_sum(term, add.term == term ? add.amount : 0);
    waiting &= __ballot_sync(ALL_LANES, add.term != term);
  }
  if (REGRESSION) add_sum(1, add.square);
  if (!COUNTED) add_sum(stats - 2, add.weight), add_sum(stats - 1, 1);
}

// Then, with that list sorted: add each entry to the line of the first that has its key. A warp
// inside a run of equal keys sums them first, or a common value would make all atomics queue.
//
//   order, sorted_keys  the sorted list, as places in the first list and as keys
extern "C" __global__ void tally_sorted(
    const Target* __restrict__ targets, const double* __restrict__ weights,
    const i64* __restrict__ nodes, const i64* __restrict__ counts, const i64* __restrict__ firsts,
    const i64* __restrict__ pieces, const i64* __restrict__ order,
    const i64* __restrict__ sorted_keys, int n_classes, i64* line_keys, i64* sums) {
  const Piece piece = record<Piece>(pieces, blockIdx.x);
  const Count count = record<Count>(counts, piece.node);
  const Node& node = record<Node>(nodes, count.node);
  const i64 first = firsts[piece.node], skipped = piece.start - node.start;
  const int stats = n_stats(n_classes);
  const i64 end = skipped + piece.size;
  for (i64 base = skipped + threadIdx.x - lane_id(); base < end; base += blockDim.x) {
    const bool one_run = base + 32 <= end && sorted_keys[first + base] == sorted_keys[first + base + 31];
    const i64 rank = base + lane_id();
    if (rank >= end) break;
    const i64 key = sorted_keys[first + rank];
    const bool leads = !rank || sorted_keys[first + rank - 1] != key;
    const i64 line = count.start + (leads ? rank : find(sorted_keys, first, rank, key) - first);
    if (leads) line_keys[line] = key;
    const Addend add = addend(node, targets, weights, node.start + order[first + rank] - first);
    if (one_run) add_warp(sums + line * stats, stats, add);
    else add_entry<false>(sums + line * stats, 1, stats, add);
  }
}
