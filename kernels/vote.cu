// Sends rows down all trees of a forest. A thread takes one row, and the trees in order, so that
// its sums are those of the other back ends. The warps of a block walk the same tree at about the
// same time, which keeps its top in the cache.
//
//   roots   [n_trees]; here and in `routes`, a link below 0 is the complement of a leaf's number
//   leaf_values  [n_leaves, width]
//   sums    [width, n_rows], zeroed; written unless `leaves`
//   ends    [n_trees, n_rows]; written if `leaves`
#include "records.cuh"
#include "keys.cuh"
#include "routes.cuh"

extern "C" __global__ void __launch_bounds__(256, 1) vote(
    RAW_PARAMETERS, const i64* __restrict__ routes, const i64* __restrict__ levels,
    const i64* __restrict__ children, const i64* __restrict__ roots,
    const double* __restrict__ leaf_values, i64 n_rows, i64 n_trees, i64 width, int leaves,
    double* __restrict__ sums, i64* __restrict__ ends) {
  const i64 row = i64(blockIdx.x) * blockDim.x + threadIdx.x;
  if (row >= n_rows) return;
  const Raw raw = RAW;
  for (i64 tree = 0; tree < n_trees; ++tree) {
    int link = int(roots[tree]);
    while (link >= 0) link = next_node(raw, record<Route>(routes, link), levels, children, row);
    if (leaves) ends[tree * n_rows + row] = ~link;
    else for (i64 k = 0; k < width; ++k) sums[k * n_rows + row] += leaf_values[~link * width + k];
  }
}
