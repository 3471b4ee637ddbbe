// Sends rows down a fitted tree. A thread takes one row.
//
//   routes  [n_nodes] Route, with `levels` and `children` as in Routes
//   rows    [n_items], read only if `chosen`; otherwise item i is row i, and starts at the root
//   ends    [n_items]: if `chosen`, the nodes to start from; then the nodes at which rows stop
#include "records.cuh"
#include "keys.cuh"
#include "routes.cuh"

extern "C" __global__ void __launch_bounds__(256) predict(
    RAW_PARAMETERS, const i64* __restrict__ routes, const i64* __restrict__ levels,
    const i64* __restrict__ children, const i64* __restrict__ rows, int chosen, i64 n_items,
    i64* __restrict__ ends) {
  const i64 item = i64(blockIdx.x) * blockDim.x + threadIdx.x;
  if (item >= n_items) return;
  const Raw raw = RAW;
  const i64 row = chosen ? rows[item] : item;
  int here = -1, next = chosen ? int(ends[item]) : 0;
  while (next != here) {
    const Route route = record<Route>(routes, here = next);
    if (route.right == here) break;
    next = next_node(raw, route, levels, children, row);
  }
  ends[item] = here;
}
