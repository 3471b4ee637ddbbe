// The best cut of a small node, without histograms or sorting.
//
// A block takes one node, whose entries it puts in shared memory in the order of their classes. A
// thread takes the cut at one entry's value in one column, and sums the entries that are not above
// it, class by class. That is quadratic, but needs no barrier or exchange, keeps every lane busy on
// the tiniest node, and works for any number of classes.
#include "records.cuh"
#include "keys.cuh"
#include "collective.cuh"
#include "entries.cuh"
#include "score.cuh"

constexpr int TILE_KEYS = 1024;  // Columns are loaded as many at a time as fit.

struct SmallNode {
  int terms[MAX_CODES], rows[MAX_CODES];
  i64 amounts[COUNTED ? 1 : MAX_CODES], weights[COUNTED ? 1 : MAX_CODES];

  __device__ i64 amount(int index) const { return COUNTED ? 1 : amounts[COUNTED ? 0 : index]; }
  __device__ i64 weight(int index) const { return COUNTED ? 1 : weights[COUNTED ? 0 : index]; }
};

// Score the cut at `key`. If `missing_left`, MISSING_KEY stands for a missing value.
__device__ inline i64 score_cut(
    const Node& node, const i64* totals, const SmallNode& small, const i64* keys, i64 key,
    bool missing_left, i64 min_rows) {
  const int size = int(node.size);
  int rows = 0;
  i64 weight = 0;
  for (int j = 0; j < size; ++j) {
    const bool left = keys[j] <= key || (missing_left && keys[j] == MISSING_KEY);
    rows += left;
    if (!COUNTED && left) weight += small.weight(j);
  }
  Scorer scorer(node, rows, COUNTED ? rows : weight);
  if (!scorer.admissible(node, min_rows)) return NO_CUT;
  for (int j = 0; j < size;) {
    const int term = small.terms[j];
    Sum part = 0;
    for (; j < size && small.terms[j] == term; ++j)
      if (keys[j] <= key || (missing_left && keys[j] == MISSING_KEY)) part += Sum(small.amount(j));
    scorer.add(part, totals[term]);
  }
  return scorer.score(node, min_rows);
}

// If not `exact`, an entry's key is its code.
//
//   totals   [n_nodes, n_stats]
//   allowed  [n_nodes, n_cols]
extern "C" __global__ void __launch_bounds__(128, 1) scan_small(
    RAW_PARAMETERS, const u8* __restrict__ codes, i64 stride, const int* __restrict__ rows,
    const Target* __restrict__ targets, const double* __restrict__ weights,
    const i64* __restrict__ edges, const i64* __restrict__ nodes, const i64* __restrict__ totals,
    const bool* __restrict__ allowed, int n_cols, int n_codes, int n_classes, i64 min_rows,
    int exact, i64* __restrict__ cuts) {
  __shared__ SmallNode small;
  __shared__ i64 keys[TILE_KEYS];
  __shared__ int has_missing[TILE_KEYS / 2];  // A node has at least two entries.
  const Raw raw = RAW;
  const Node& node = record<Node>(nodes, blockIdx.x);
  const int size = int(node.size);
  totals += i64(blockIdx.x) * n_stats(n_classes);
  allowed += i64(blockIdx.x) * n_cols;

  for (int i = threadIdx.x; i < size; i += blockDim.x) {
    const Addend add = addend(node, targets, weights, node.start + i);
    int place = REGRESSION ? i : 0;
    for (int j = 0; j < size && !REGRESSION; ++j) {
      const int term = int(targets[node.start + j]);
      place += term < add.term || (term == add.term && j < i);
    }
    small.terms[place] = add.term;
    small.rows[place] = rows[node.start + i];
    if (!COUNTED) small.amounts[place] = add.amount, small.weights[place] = add.weight;
  }

  Candidate best = no_candidate();
  for (i64 first = 0; first < n_cols; first += TILE_KEYS / size) {
    const int width = int(min(i64(TILE_KEYS / size), n_cols - first));
    __syncthreads();
    for (int j = threadIdx.x; j < width; j += blockDim.x) has_missing[j] = 0;
    __syncthreads();
    for (int cell = threadIdx.x; cell < width * size; cell += blockDim.x) {
      const int j = cell % width, i = cell / width;  // Neighbouring lanes read along a row.
      const i64 row = small.rows[i], column = first + j;
      if (!allowed[column]) continue;
      i64 key = exact ? raw.key(row, column) : codes[row * stride + column];
      if (!exact && key == MISSING_CODE) key = MISSING_KEY;
      keys[j * size + i] = key;
      if (raw.is_missing(key, column)) atomicOr(&has_missing[j], 1);
    }
    __syncthreads();
    for (int cell = threadIdx.x; cell < width * size; cell += blockDim.x) {
      const int j = cell / size, column = int(first) + j;
      if (!allowed[column] || (has_missing[j] && keys[cell] == MISSING_KEY)) continue;
      for (int side = 0; side <= has_missing[j]; ++side) {
        const i64 score = score_cut(node, totals, small, keys + j * size, keys[cell], side, min_rows);
        if (score != NO_CUT) best.offer({score, keys[cell], column, 0, side});
      }
    }
  }
  best = block_best(best);
  if (threadIdx.x == 0) {
    const i64 key = exact ? best.key : edges[i64(best.column) * n_codes + best.key];
    writable<Cut>(cuts, blockIdx.x) = {best.score, best.column, key, best.missing_left, 1, MAX_CODES - 1};
  }
}
