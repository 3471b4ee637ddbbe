// The cuts of one column as integers, so that `max` and `atomicMax` keep the better of two.
#include "best_cut.cuh"

// A cut's position is its bin's code and the side of missing values, in this many bits.
constexpr int POSITION_BITS = 9;
constexpr int LAST_POSITION = (1 << POSITION_BITS) - 1;

__device__ inline i64 pack_cut(i64 score, int code, int missing_left) {
  const int position = 2 * code + missing_left;
  return score << POSITION_BITS | (LAST_POSITION - position);
}

// A warp's best of one node's `column_bests` [n_cols], each packed or NO_CUT. The key is left at 0:
// it only orders the cuts of one column, which the packing has done.
__device__ inline BestCut warp_best_of_columns(const i64* column_bests, int n_cols) {
  BestCut best = no_cut();
  for (int column = lane_id(); column < n_cols; column += WARP_SIZE) {
    const i64 packed = column_bests[column];
    if (packed == NO_CUT) continue;
    const int position = LAST_POSITION - int(packed & LAST_POSITION);
    best.keep_better({packed >> POSITION_BITS, 0, column, position / 2, position % 2});
  }
  return warp_best(best);
}
