// SHAP values by quadrature. gputree/backends/numpy/shap.py derives them, and has the same
// operations in the same order.
#include "collective.cuh"
#include "routes.cuh"

// What a branch is to a row.
constexpr int TAKEN = 0;
constexpr int MISSED = 1;
constexpr int SETTLED = 2;

// What a branch multiplies a product by, at the point `t`.
__device__ inline double factor_ratio(
    int state, const ShapNode& node, double earlier_share, double t) {
  if (state == SETTLED) return node.share;
  const double share = node.column_share;
  const double factor = state == TAKEN ? share + t * (1.0 - share) : share * (1.0 - t);
  return factor / (earlier_share + t * (1.0 - earlier_share));
}

// What a branch adds to its column's slope, times the point's weight.
__device__ inline double slope_change(
    int state, double share, double earlier_share, double t, double weight) {
  if (state == SETTLED) return 0.0;
  const double earlier_slope = (1.0 - earlier_share) / (earlier_share + t * (1.0 - earlier_share));
  const double rise = state == TAKEN ? 1.0 - share : -1.0;
  const double factor = state == TAKEN ? share + t * (1.0 - share) : 1.0 - t;
  return weight * (rise / factor - earlier_slope);
}

// A thread takes one row and one of the leaves' `width` values through all nodes, depth first. All
// threads visit the same nodes in the same order, so a warp does not diverge, and reads each node
// once. Blocks only share out the threads.
//
// `states`, `ways`, `products` and `sums` are scratch: what a thread has at the node of each depth,
// from the root to the current one.
extern "C" __global__ void __launch_bounds__(128, 1) shap(
    TABLE_PARAMETERS,
    const Route* __restrict__ routes,        // This and the next two are `Routes`.
    const i64* __restrict__ levels,
    const i64* __restrict__ children,
    const ShapNode* __restrict__ nodes,      // [n_nodes]
    const double* __restrict__ leaf_values,  // [n_leaves, width]
    const double* __restrict__ points,       // [n_points]
    const double* __restrict__ weights,      // [n_points]
    i64 n_nodes,
    i64 n_points,
    i64 width,
    i64 first_row,
    i64 n_rows,
    i64 n_cols,
    int* __restrict__ states,                // [n_depths, n_threads]
    int* __restrict__ ways,                  // [n_depths, n_threads]: what a split's route gives
    double* __restrict__ products,           // [n_depths, n_points, n_threads]
    double* __restrict__ sums,               // [n_depths, n_points, n_threads]
    double* __restrict__ totals) {           // [width, n_cols, n_rows], zeroed
  const i64 n_threads = width * n_rows;
  const i64 thread = thread_in_grid();
  if (thread >= n_threads) return;
  const Table table = TABLE_FROM_PARAMETERS;
  const i64 row = thread % n_rows;
  const i64 output = thread / n_rows;
  const i64 depth_stride = n_points * n_threads;

  for (i64 index = 0; index < n_nodes; ++index) {
    const ShapNode node = nodes[index];
    const ShapNode earlier = nodes[node.earlier];
    int state = TAKEN;
    if (node.depth > 0) {
      const int way = ways[(node.depth - 1) * n_threads + thread];
      if (way != node.taken_by) state = MISSED;
      const bool was_open = states[earlier.depth * n_threads + thread] == TAKEN;
      if (!was_open || way == node.shared_by) state = SETTLED;
    }
    states[node.depth * n_threads + thread] = state;

    const double value = node.link < 0 ? leaf_values[~node.link * width + output] : 0.0;
    for (i64 point = 0; point < n_points; ++point) {
      const i64 place = node.depth * depth_stride + point * n_threads + thread;
      double product = 1.0;
      if (node.depth > 0) {
        const double ratio = factor_ratio(state, node, earlier.column_share, points[point]);
        product = products[place - depth_stride] * ratio;
      }
      products[place] = product;
      sums[place] = value * product;
    }
    if (node.link >= 0) {
      const int way = next_node(table, routes[node.link], levels, children, first_row + row);
      ways[node.depth * n_threads + thread] = way;
      continue;
    }

    // A leaf ends the subtrees of all nodes that are as deep as the next one, or deeper. Each gives
    // its amount to the column of its branch, and its sums to its parent.
    const int next_depth = index + 1 < n_nodes ? nodes[index + 1].depth : 0;
    for (ShapNode ended = node; ended.depth >= max(next_depth, 1); ended = nodes[ended.parent]) {
      const int ended_state = states[ended.depth * n_threads + thread];
      const double earlier_share = nodes[ended.earlier].column_share;
      double amount = 0.0;
      for (i64 point = 0; point < n_points; ++point) {
        const i64 place = ended.depth * depth_stride + point * n_threads + thread;
        const double change = slope_change(
            ended_state, ended.column_share, earlier_share, points[point], weights[point]);
        amount += sums[place] * change;
        sums[place - depth_stride] += sums[place];
      }
      totals[(output * n_cols + ended.column) * n_rows + row] += amount;
    }
  }
}
