// Sums over ranges of a list, from running sums.
#include "records.cuh"

// Several series of amounts, [n_series, n_items + 1], each of which starts with a 0. One running
// sum goes through them all. It may wrap around, but a difference within a node is still right.
struct RunningSums {
  const i64* sums;
  i64 n_items;

  __device__ i64 between(int series, i64 start, i64 stop) const {
    const i64* before = sums + series * (n_items + 1);
    return i64(u64(before[stop]) - u64(before[start]));
  }
};
