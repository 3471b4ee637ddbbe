// The best cut of a small node, without histograms or sorting.
#include "best_cut.cuh"
#include "codes.cuh"
#include "entries.cuh"
#include "keys.cuh"
#include "score.cuh"

// A small node has at most this many entries, and at least two.
constexpr int MAX_SIZE = MAX_CODES;
// Shared memory holds this many keys: a tile of as many whole columns as fit.
constexpr int TILE_KEYS = 1024;
constexpr int MAX_TILE_COLUMNS = TILE_KEYS / 2;

// A node's entries, in the order of their classes. Plain counts need no amounts or weights.
// Several outputs' would not fit, so those are read from the buffer, whose order is then kept.
struct SmallNode {
  const Target* buffer_targets;
  const double* buffer_weights;
  int terms[MAX_SIZE];
  int rows[MAX_SIZE];
  i64 amounts[COUNTS_ONLY ? 1 : MAX_SIZE];
  i64 weights[COUNTS_ONLY ? 1 : MAX_SIZE];

  __device__ i64 amount(int place) const {
    if constexpr (COUNTS_ONLY) {
      return 1;
    } else {
      return amounts[place];
    }
  }
};

// The place of a node's entry `i` when all are in the order of their classes.
__device__ inline int place_by_class(const Target* node_targets, int size, int i) {
  if (REGRESSION || N_OUTPUTS > 1) return i;
  const Target target = node_targets[i];
  int place = 0;
  for (int j = 0; j < size; ++j) {
    const Target other = node_targets[j];
    if (other < target || (other == target && j < i)) ++place;
  }
  return place;
}

// The score of the cut at `cut_key`, in a column that has `keys` [node.size].
__device__ inline i64 score_cut(
    const Node& node, const i64* totals, const SmallNode& small, const i64* keys, i64 cut_key,
    bool missing_left, int n_classes, i64 min_rows, int direction) {
  const int size = int(node.size);
  const auto goes_left = [&](int place) {
    return keys[place] <= cut_key || (missing_left && keys[place] == MISSING_KEY);
  };

  int left_rows = 0;
  i64 left_weight = 0;
  for (int place = 0; place < size; ++place) {
    const bool is_left = goes_left(place);
    left_rows += is_left;  // Without a branch: this is the hot loop.
    if (!COUNTS_ONLY && is_left) left_weight += small.weights[place];
  }
  Scorer scorer(node, left_rows, COUNTS_ONLY ? left_rows : left_weight);
  if (!scorer.is_admissible(node, min_rows)) return NO_CUT;

  if (N_OUTPUTS > 1) {
    scorer.add_terms(node, totals, n_classes, [&](int stat) {
      i64 left_sum = 0;
      for (int place = 0; place < size; ++place) {
        if (!goes_left(place)) continue;
        const Entry entry(node, small.buffer_targets, small.buffer_weights, node.start + place);
        const Addend addend = entry.quantise(stat / block_size(n_classes));
        if (addend.term == stat % block_size(n_classes)) left_sum += addend.amount;
      }
      return left_sum;
    });
    return scorer.score(node, min_rows);
  }

  int place = 0;
  while (place < size) {
    const int term = small.terms[place];
    Sum left_sum = 0;
    for (; place < size && small.terms[place] == term; ++place) {
      if (goes_left(place)) left_sum += Sum(small.amount(place));
    }
    scorer.add_term(left_sum, totals[term]);
  }
  scorer.end_output(node, 0);
  return scorer.score(node, min_rows, direction);
}

// A block takes one node, whose entries it puts in shared memory. A thread takes the cut at one
// entry's value in one column, and sums the entries that are not above it, class by class. That is
// quadratic, but needs no barrier or exchange, keeps every lane busy on the tiniest node, and works
// for any number of classes.
//
// Unless `exact`, cuts lie only at bin edges, and so codes take the place of keys until the end.
extern "C" __global__ void __launch_bounds__(128, 1) scan_small(
    TABLE_PARAMETERS,
    const u8* __restrict__ codes,      // [n_rows, code_stride]
    i64 code_stride,
    const int* __restrict__ rows,      // [capacity]: this and the next two are the buffer
    const Target* __restrict__ targets,
    const double* __restrict__ weights,
    const i64* __restrict__ edges,     // [n_cols, n_codes]
    const Node* __restrict__ nodes,    // [n_blocks]
    const i64* __restrict__ totals,    // [n_blocks, n_stats]
    const bool* __restrict__ allowed,  // [n_blocks, n_cols]
    int n_cols,
    int n_codes,
    int n_classes,
    i64 min_rows,
    const i64* __restrict__ directions,  // [n_cols]
    int exact,
    Cut* __restrict__ cuts) {          // [n_blocks], written
  __shared__ SmallNode small;
  __shared__ i64 keys[TILE_KEYS];  // [width, size]
  __shared__ int has_missing[MAX_TILE_COLUMNS];
  const Table table = TABLE_FROM_PARAMETERS;
  const Node& node = nodes[blockIdx.x];
  const int size = int(node.size);
  const i64* node_totals = totals + i64(blockIdx.x) * count_stats(n_classes);
  const bool* node_allowed = allowed + i64(blockIdx.x) * n_cols;

  if (threadIdx.x == 0) {
    small.buffer_targets = targets;
    small.buffer_weights = weights;
  }
  for (int i = threadIdx.x; i < size; i += blockDim.x) {
    const Addend addend = Entry(node, targets, weights, node.start + i).first;
    const int place = place_by_class(targets + node.start, size, i);
    small.terms[place] = addend.term;
    small.rows[place] = rows[node.start + i];
    if (!COUNTS_ONLY) {
      small.amounts[place] = addend.amount;
      small.weights[place] = addend.weight;
    }
  }

  BestCut best = no_cut();
  const i64 tile_columns = TILE_KEYS / size;
  for (i64 first_column = 0; first_column < n_cols; first_column += tile_columns) {
    const int width = int(min(tile_columns, n_cols - first_column));
    __syncthreads();  // The entries are in place, and the last tile has been scored.
    for (int j = threadIdx.x; j < width; j += blockDim.x) has_missing[j] = 0;
    __syncthreads();

    // Load the tile. Neighbouring lanes read along a row.
    for (int index = threadIdx.x; index < width * size; index += blockDim.x) {
      const int j = index % width;
      const int place = index / width;
      const i64 row = small.rows[place];
      const i64 column = first_column + j;
      if (!node_allowed[column]) continue;
      i64 key = exact ? table.key(row, column) : codes[row * code_stride + column];
      if (!exact && key == MISSING_CODE) key = MISSING_KEY;
      keys[j * size + place] = key;
      if (table.is_missing(key, column)) atomicOr(&has_missing[j], 1);
    }
    __syncthreads();

    // Score the cut at each of its known values.
    for (int index = threadIdx.x; index < width * size; index += blockDim.x) {
      const int j = index / size;
      const int column = int(first_column) + j;
      if (!node_allowed[column]) continue;
      const i64 key = keys[index];
      if (has_missing[j] && key == MISSING_KEY) continue;
      const i64* column_keys = keys + j * size;
      const int n_sides = has_missing[j] ? 2 : 1;
      for (int missing_left = 0; missing_left < n_sides; ++missing_left) {
        const i64 score = score_cut(
            node, node_totals, small, column_keys, key, missing_left, n_classes, min_rows,
            direction_of(directions, column));
        if (score != NO_CUT) best.keep_better({score, key, column, 0, missing_left});
      }
    }
  }

  best = block_best(best);
  if (threadIdx.x == 0) {
    if (!exact) best.key = edges[i64(best.column) * n_codes + best.key];
    cuts[blockIdx.x] = best.to_record();
  }
}
