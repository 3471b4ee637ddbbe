// Sends rows down a fitted tree.
#include "collective.cuh"
#include "routes.cuh"

// A thread takes one row. Blocks only share out the threads.
//
// With `has_starts`, thread `i` takes the row `start_rows[i]` from the node `nodes[i]`. Otherwise
// it takes row `i` from the root.
extern "C" __global__ void __launch_bounds__(256) predict(
    TABLE_PARAMETERS,
    const Route* __restrict__ routes,    // This and the next two are `Routes`.
    const i64* __restrict__ levels,
    const i64* __restrict__ children,
    const i64* __restrict__ start_rows,  // [n_rows]
    int has_starts,
    i64 n_rows,
    i64* __restrict__ nodes) {           // [n_rows], written: where each row stops
  const i64 index = thread_in_grid();
  if (index >= n_rows) return;
  const Table table = TABLE_FROM_PARAMETERS;
  const i64 row = has_starts ? start_rows[index] : index;
  int node = has_starts ? int(nodes[index]) : 0;
  while (true) {
    const Route route = routes[node];
    if (route.right == node) break;  // A leaf, which has no value to read.
    const int child = next_node(table, route, levels, children, row);
    if (child == node) break;
    node = child;
  }
  nodes[index] = node;
}
