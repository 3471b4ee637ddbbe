// Sends rows down a fitted tree. A thread takes one row.
//
//   routes  [n_nodes] Route; a leaf leads to itself
//   leaves  [n_rows]
#include "records.cuh"
#include "keys.cuh"

extern "C" __global__ void __launch_bounds__(256) predict(
    RAW_PARAMETERS, const i64* __restrict__ routes, i64 n_rows, i64* __restrict__ leaves) {
  const i64 row = i64(blockIdx.x) * blockDim.x + threadIdx.x;
  if (row >= n_rows) return;
  const Raw raw = RAW;
  int here = 0;
  for (Route route = record<Route>(routes, 0); route.right != here; route = record<Route>(routes, here)) {
    const i64 key = raw.key(row, route.column);
    here = raw.is_missing(key, route.column) ? route.missing
           : key <= route.key                ? route.left
                                             : route.right;
  }
  leaves[row] = here;
}
