// The best cut between neighbouring entries of a bin.
//
// The blocks of one x share a pair, and take its marked bins in turn. A block walks a bin in
// tiles: a thread scores the cut after one entry, from a block-wide running sum per class.
//
//   order    the places of the gathered `entries` and `keys`, sorted by pair and key
//   carries  [n_pairs, gridDim.y, n_stats]: running sums from one tile to the next
//   cuts     [n_pairs, gridDim.y]
#include "records.cuh"
#include "collective.cuh"
#include "entries.cuh"
#include "score.cuh"

// A statistic on the left of this thread's cut, missing values included. In the next tile the
// carry is read again, so a barrier must come between tiles.
__device__ inline i64 running_sum(
    const Histogram& sums, int stat, int code, bool first_tile, i64 amount, i64* carries) {
  const i64 before = first_tile ? sums.left(stat, code - 1) : carries[stat];
  const i64 sum = before + block_scan(amount);
  if (threadIdx.x == blockDim.x - 1) carries[stat] = sum;
  return sum;
}

extern "C" __global__ void __launch_bounds__(512, 1) scan_rows(
    const Sum* __restrict__ pool, const Target* __restrict__ targets,
    const double* __restrict__ weights, const i64* __restrict__ nodes,
    const i64* __restrict__ totals, const i64* __restrict__ pairs, const u32* __restrict__ marks,
    const i64* __restrict__ order, const u32* __restrict__ entries, const i64* __restrict__ keys,
    int n_cols, int n_codes, int n_classes, i64 min_rows, i64* carries, i64* __restrict__ cuts) {
  const Pair pair = record<Pair>(pairs, blockIdx.x);
  const Node& node = record<Node>(nodes, pair.node);
  const Histogram sums(pool, node.slot, pair.column, n_cols, n_codes, n_classes);
  const i64 block = i64(blockIdx.x) * gridDim.y + blockIdx.y;
  const i64 rows_missing = sums.rows(MISSING_CODE), weight_missing = sums.weight(MISSING_CODE);
  const int stats = n_stats(n_classes);
  totals += pair.node * stats;
  carries += block * stats;
  marks += (pair.node * n_cols + pair.column) * (MAX_CODES / 32);

  Candidate best = no_candidate();
  i64 start = pair.start;
  u32 turn = 0;
  for (int word = 0; word < MAX_CODES / 32; ++word) {
    for (u32 bits = marks[word]; bits; bits &= bits - 1) {
      const int code = 32 * word + __ffs(bits) - 1;
      const i64 rows_before = sums.rows(code - 1), size = sums.rows(code) - rows_before;
      const i64* sorted = order + start;
      start += size;
      if (turn++ % gridDim.y != blockIdx.y) continue;

      for (i64 tile = 0; tile < size - 1; tile += blockDim.x) {
        const i64 place = tile + threadIdx.x, rows = rows_before + place + 1;
        const bool active = place < size - 1;
        const i64 key = active ? keys[sorted[place]] : 0;
        const bool is_cut = active && key != keys[sorted[place + 1]];
        const Addend add =
            active ? addend(node, targets, weights, entries[sorted[place]]) : Addend{0, 0, 0, 0};
        const i64 weight =
            COUNTED ? rows : running_sum(sums, stats - 2, code, !tile, add.weight, carries);
        Scorer right(node, rows - rows_missing, weight - weight_missing), left(node, rows, weight);
        for (int k = 0; k < n_terms(n_classes); ++k) {
          if (!REGRESSION && !totals[k]) continue;
          const i64 part = running_sum(sums, k, code, !tile, add.term == k ? add.amount : 0, carries);
          if (is_cut) right.add(part - sums.left(k, MISSING_CODE), totals[k]);
          if (is_cut && rows_missing) left.add(part, totals[k]);
        }
        if (is_cut) best.offer({right.score(node, min_rows), key, 0, code, 0});
        if (is_cut && rows_missing) best.offer({left.score(node, min_rows), key, 0, code, 1});
        __syncthreads();
      }
    }
  }
  best = block_best(best);
  if (threadIdx.x == 0)
    writable<Cut>(cuts, block) = {
        best.score, pair.column, best.key, best.missing_left, best.code, best.code};
}
