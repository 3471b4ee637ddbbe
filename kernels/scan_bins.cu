// The best cut at a bin edge, and the bins that could still beat it: `score_edges`, then
// `pick_edges`, then `bound_bins`. Histograms are cumulative, so every bin stands on its own.
//
//   totals   [n_nodes, n_stats]
//   allowed  [n_nodes, n_cols]
//   bests    [n_nodes, n_cols]: each pair's best edge, packed so that the better is the greater
#include "records.cuh"
#include "collective.cuh"
#include "entries.cuh"
#include "score.cuh"
#include "ceiling.cuh"

constexpr int PLACE_BITS = 9;  // A code, and the side of missing values.
constexpr int LAST_PLACE = (1 << PLACE_BITS) - 1;

// A warp takes one column of one node, and a lane every 32nd bin.
extern "C" __global__ void __launch_bounds__(128, 1) score_edges(
    const Sum* __restrict__ pool, const i64* __restrict__ nodes, const i64* __restrict__ totals,
    const bool* __restrict__ allowed, i64 n_nodes, int n_cols, int n_codes, int n_classes,
    i64 min_rows, i64* __restrict__ bests) {
  const i64 pair = warp_in_grid(), index = pair / n_cols;
  if (index >= n_nodes) return;
  const Node& node = record<Node>(nodes, index);
  const Histogram sums(pool, node.slot, pair % n_cols, n_cols, n_codes, n_classes);
  totals += index * n_stats(n_classes);
  const int n_sides = allowed[pair] ? 1 + (sums.rows(MISSING_CODE) > 0) : 0;
  i64 best = NO_CUT;
  for (int side = 0; side < n_sides; ++side) {
    for (int code = 1 + lane_id(); code < n_codes; code += 32) {
      Scorer scorer(node, sums.rows(code, side), sums.weight(code, side));
      if (scorer.rows == sums.rows(code - 1, side) || !scorer.admissible(node, min_rows)) continue;
      for (int k = 0; k < n_terms(n_classes); ++k) scorer.add(sums.left(k, code, side), totals[k]);
      best = max(best, scorer.score(node, min_rows) << PLACE_BITS | (LAST_PLACE - 2 * code - side));
    }
  }
  best = warp_max(best);
  if (lane_id() == 0) bests[pair] = best;
}

// A warp takes one node. It picks the best column, and finds the next bin that is not empty.
extern "C" __global__ void __launch_bounds__(128, 1) pick_edges(
    const Sum* __restrict__ pool, const i64* __restrict__ nodes, const i64* __restrict__ edges,
    const i64* __restrict__ bests, i64 n_nodes, int n_cols, int n_codes, int n_classes,
    i64* __restrict__ cuts) {
  const i64 index = warp_in_grid();
  if (index >= n_nodes) return;
  Candidate best = no_candidate();
  for (int column = lane_id(); column < n_cols; column += 32) {
    const i64 packed = bests[index * n_cols + column];
    const int place = LAST_PLACE - int(packed & LAST_PLACE);
    if (packed != NO_CUT) best.offer({packed >> PLACE_BITS, 0, column, place / 2, place % 2});
  }
  best = warp_best(best);

  const Histogram sums(pool, record<Node>(nodes, index).slot, best.column, n_cols, n_codes, n_classes);
  const i64 rows = sums.rows(best.code);
  int code = best.code + 1 + lane_id();
  while (code < n_codes && sums.rows(code) == rows) code += 32;
  const i64 next = warp_min(code), key = edges[i64(best.column) * n_codes + best.code];
  if (lane_id() == 0)
    writable<Cut>(cuts, index) = {
        best.score, best.column, key, best.missing_left, best.code, next < n_codes ? next : best.code};
}

// A warp takes one column of one node, and marks the bins whose ceiling reaches the node's best.
//
//   divisible  [n_cols, n_codes]
//   marks      [n_nodes, n_cols, MAX_CODES / 32]: one bit per code
//   sizes      [n_nodes, n_cols]: the entries in marked bins
extern "C" __global__ void __launch_bounds__(128, 1) bound_bins(
    const Sum* __restrict__ pool, const i64* __restrict__ nodes, const i64* __restrict__ totals,
    const bool* __restrict__ allowed, const bool* __restrict__ divisible,
    const i64* __restrict__ cuts, i64 n_nodes, int n_cols, int n_codes, int n_classes, i64 min_rows,
    u32* __restrict__ marks, int* __restrict__ sizes) {
  const i64 pair = warp_in_grid(), index = pair / n_cols, column = pair % n_cols;
  if (index >= n_nodes) return;
  const Node& node = record<Node>(nodes, index);
  const Histogram sums(pool, node.slot, column, n_cols, n_codes, n_classes);
  totals += index * n_stats(n_classes);
  const int n_sides = allowed[pair] ? 1 + (sums.rows(MISSING_CODE) > 0) : 0;
  const double to_reach = double(max(record<Cut>(cuts, index).score, 0LL));
  int size = 0;
  for (int word = 0; word < MAX_CODES / 32; ++word) {
    const int code = 32 * word + lane_id();
    const bool open = n_sides && code < n_codes && divisible[column * n_codes + code];
    const int rows = open ? int(sums.rows(code) - sums.rows(code - 1)) : 0;
    bool marked = false;
    for (int side = 0; rows > 1 && side < n_sides && !marked; ++side)
      marked = ceiling<true>(node, totals, sums, code, side, min_rows) >= to_reach &&
               (!ENTROPY || ceiling<false>(node, totals, sums, code, side, min_rows) >= to_reach);
    if (marked) size += rows;
    const u32 bits = __ballot_sync(ALL_LANES, marked);
    if (lane_id() == 0) marks[pair * (MAX_CODES / 32) + word] = bits;
  }
  size = warp_sum(size);
  if (lane_id() == 0) sizes[pair] = size;
}
