// The best cut that a thread, a warp or a block has seen.
#include "collective.cuh"

// A cut as a thread holds it. It has no constructor, so that it can lie in shared memory.
struct BestCut {
  i64 score;
  i64 key;
  int column;
  int code;
  int missing_left;

  // The order of `best_cuts` in gputree/backends/records/cuts.py.
  __device__ bool beats(const BestCut& other) const {
    if (score != other.score) return score > other.score;
    if (column != other.column) return column < other.column;
    if (key != other.key) return key < other.key;
    return missing_left < other.missing_left;
  }

  __device__ void keep_better(const BestCut& other) {
    if (other.beats(*this)) *this = other;
  }

  // The record for the host. By default it claims to know nothing about codes.
  __device__ Cut to_record(i64 first_code = 1, i64 last_code = MAX_BINS) const {
    return {score, column, key, missing_left, first_code, last_code, MIN_KEY, MAX_KEY};
  }
};

__device__ inline BestCut no_cut() { return {NO_CUT, 0, 0, 0, 0}; }

// Every lane gets the result.
__device__ inline BestCut warp_best(BestCut best) {
  for (int step = WARP_SIZE / 2; step > 0; step /= 2) {
    // Two small fields share one shuffle.
    const int code_and_side = __shfl_xor_sync(ALL_LANES, 2 * best.code + best.missing_left, step);
    const i64 score = __shfl_xor_sync(ALL_LANES, best.score, step);
    const i64 key = __shfl_xor_sync(ALL_LANES, best.key, step);
    const int column = __shfl_xor_sync(ALL_LANES, best.column, step);
    best.keep_better({score, key, column, code_and_side / 2, code_and_side % 2});
  }
  return best;
}

// Only thread 0 gets the result. Between two calls there must be a barrier.
__device__ inline BestCut block_best(BestCut best) {
  __shared__ BestCut warp_bests[MAX_WARPS];
  best = warp_best(best);
  if (lane_id() == 0) warp_bests[warp_in_block()] = best;
  __syncthreads();
  if (threadIdx.x == 0) {
    for (u32 warp = 1; warp < blockDim.x / WARP_SIZE; ++warp) best.keep_better(warp_bests[warp]);
  }
  return best;
}
