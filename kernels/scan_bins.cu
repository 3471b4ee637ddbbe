// Each node's best cut at a bin edge, and the bins that could match or beat it. The kernels run in
// this order: `score_edges`, `pick_edges`, `mark_candidates`. Histograms are cumulative, so every
// bin stands on its own.
//
// They share these parameters:
//
//   pool          [n_slots, n_cols, n_stats, n_codes]
//   totals        [n_nodes, n_stats]
//   allowed       [n_nodes, n_cols]
//   column_bests  [n_nodes, n_cols]: each column's best edge as `pack_cut` makes it, or NO_CUT
#include "codes.cuh"
#include "packed_cuts.cuh"
#include "score.cuh"

// How many sides must be tried for a column's missing values: the right, and perhaps the left.
__device__ inline int count_sides(const Histogram& histogram, bool is_allowed) {
  if (!is_allowed) return 0;
  return histogram.rows(MISSING_CODE) > 0 ? 2 : 1;
}

// A warp takes one column of one node, and a lane every 32nd bin.
extern "C" __global__ void __launch_bounds__(128, 1) score_edges(
    const Sum* __restrict__ pool,
    const Node* __restrict__ nodes,
    const i64* __restrict__ totals,
    const bool* __restrict__ allowed,
    i64 n_nodes,
    int n_cols,
    int n_codes,
    int n_classes,
    i64 min_rows,
    const i64* __restrict__ directions,
    i64* __restrict__ column_bests) {  // Written.
  const i64 pair = warp_in_grid();
  const i64 node_index = pair / n_cols;
  const i64 column = pair % n_cols;
  if (node_index >= n_nodes) return;
  const Node& node = nodes[node_index];
  const i64* node_totals = totals + node_index * count_stats(n_classes);
  const Histogram histogram = histogram_at(pool, node.slot, column, n_cols, n_codes, n_classes);

  const int direction = direction_of(directions, column);
  i64 best = NO_CUT;
  const int n_sides = count_sides(histogram, allowed[pair]);
  for (int missing_left = 0; missing_left < n_sides; ++missing_left) {
    for (int code = 1 + lane_id(); code < n_codes; code += WARP_SIZE) {
      if (histogram.rows(code) == histogram.rows(code - 1)) continue;
      const i64 score =
          score_edge(node, node_totals, histogram, code, missing_left, min_rows, direction);
      if (score != NO_CUT) best = max(best, pack_cut(score, code, missing_left));
    }
  }
  best = warp_max(best);
  if (lane_id() == 0) column_bests[pair] = best;
}

// A warp takes one node. A lane takes every 32nd column, to pick the best, and then every 32nd bin
// after the cut, to find the next that has entries.
extern "C" __global__ void __launch_bounds__(128, 1) pick_edges(
    const Sum* __restrict__ pool,
    const Node* __restrict__ nodes,
    const i64* __restrict__ edges,  // [n_cols, n_codes]
    const i64* __restrict__ column_bests,
    i64 n_nodes,
    int n_cols,
    int n_codes,
    int n_classes,
    Cut* __restrict__ cuts) {       // [n_nodes], written
  const i64 node_index = warp_in_grid();
  if (node_index >= n_nodes) return;
  BestCut best = warp_best_of_columns(column_bests + node_index * n_cols, n_cols);
  best.key = edges[i64(best.column) * n_codes + best.code];

  const i64 slot = nodes[node_index].slot;
  const Histogram histogram = histogram_at(pool, slot, best.column, n_cols, n_codes, n_classes);
  const i64 left_rows = histogram.rows(best.code);
  int code = best.code + 1 + lane_id();
  while (code < n_codes && histogram.rows(code) == left_rows) code += WARP_SIZE;
  const i64 next_code = warp_min(code);
  const i64 last_code = next_code < n_codes ? next_code : best.code;
  if (lane_id() == 0) cuts[node_index] = best.to_record(best.code, last_code);
}

// A warp takes one column of one node, and a lane every 32nd bin. It marks the bin if its ceiling
// reaches the score of the node's best edge.
extern "C" __global__ void __launch_bounds__(128, 1) mark_candidates(
    const Sum* __restrict__ pool,
    const Node* __restrict__ nodes,
    const i64* __restrict__ totals,
    const bool* __restrict__ allowed,
    const bool* __restrict__ divisible,  // [n_cols, n_codes]
    const Cut* __restrict__ cuts,        // [n_nodes]
    i64 n_nodes,
    int n_cols,
    int n_codes,
    int n_classes,
    i64 min_rows,
    u32* __restrict__ marks,             // [n_nodes, n_cols, MARK_WORDS], written
    int* __restrict__ sizes) {           // [n_nodes, n_cols], written: the entries in marked bins
  const i64 pair = warp_in_grid();
  const i64 node_index = pair / n_cols;
  const i64 column = pair % n_cols;
  if (node_index >= n_nodes) return;
  const Node& node = nodes[node_index];
  const i64* node_totals = totals + node_index * count_stats(n_classes);
  const Histogram histogram = histogram_at(pool, node.slot, column, n_cols, n_codes, n_classes);
  const int n_sides = count_sides(histogram, allowed[pair]);
  const double floor = double(max(cuts[node_index].score, 0LL));

  int size = 0;
  for (int word = 0; word < MARK_WORDS; ++word) {
    const int code = word * MARKS_PER_WORD + lane_id();
    const bool is_divisible = n_sides > 0 && code < n_codes && divisible[column * n_codes + code];
    const int bin_rows = is_divisible ? int(histogram.rows(code) - histogram.rows(code - 1)) : 0;
    bool is_marked = false;
    if (bin_rows > 1) {
      for (int missing_left = 0; missing_left < n_sides && !is_marked; ++missing_left) {
        const Bin bin(histogram, code, missing_left);
        is_marked = may_reach(floor, node, node_totals, bin, min_rows);
      }
    }
    if (is_marked) size += bin_rows;
    const u32 marked_lanes = __ballot_sync(ALL_LANES, is_marked);
    if (lane_id() == 0) marks[pair * MARK_WORDS + word] = marked_lanes;
  }
  size = warp_sum(size);
  if (lane_id() == 0) sizes[pair] = size;
}
