// Puts grown nodes in depth-first order, as the fields of `Subtrees`. A thread takes one node.
//
// The leaves divide the entries among them in that order. So the leaves before a node are those
// that end at or before its first entry, which a running sum between the two kernels counts.
// A node without entries has been dropped from its tree.
#include "growth.cuh"

extern "C" __global__ void mark_leaf_ends(
    const Grown* __restrict__ grown,
    i64 n_nodes,
    int* __restrict__ leaf_ends) {  // [n_entries + 1], zeroed
  const i64 number = thread_in_grid();
  if (number >= n_nodes || grown[number].n_left > 0 || grown[number].size == 0) return;
  leaf_ends[grown[number].start + grown[number].size] = 1;
}

// The arrays of statistics have the splits first, and then the leaves.
extern "C" __global__ void __launch_bounds__(128, 1) lay_out(
    const Grown* __restrict__ grown,         // [n_nodes], the subtrees' roots first
    const double* __restrict__ leaf_values,  // [n_nodes, n_values]
    const int* __restrict__ leaves_before,   // [n_entries + 1]
    i64 n_nodes,
    i64 n_subtrees,
    i64 n_all_splits,
    int n_values,
    i64* __restrict__ n_splits,              // This and all that follow are written.
    bool* __restrict__ is_split,
    i64* __restrict__ size,
    double* __restrict__ weight,
    double* __restrict__ impurity,
    double* __restrict__ value,
    i64* __restrict__ n_left_nodes,
    i64* __restrict__ n_subtree_nodes,
    i64* __restrict__ column,
    i64* __restrict__ highest_left,
    i64* __restrict__ lowest_right,
    double* __restrict__ decrease,
    bool* __restrict__ saw_missing,
    bool* __restrict__ missing_left) {
  const i64 number = thread_in_grid();
  if (number >= n_nodes || grown[number].size == 0) return;
  const Grown& node = grown[number];
  const i64 n_leaves_before = leaves_before[node.start];
  const i64 n_leaves = leaves_before[node.start + node.size] - n_leaves_before;
  if (number < n_subtrees) n_splits[number] = n_leaves - 1;

  // Each earlier subtree has one split fewer than leaves. So has each left sibling on the way down,
  // whose parent makes up for that.
  const i64 n_splits_before = n_leaves_before - node.subtree + node.n_left_turns;
  is_split[n_leaves_before + n_splits_before] = node.n_left > 0;
  const i64 place = node.n_left > 0 ? n_splits_before : n_all_splits + n_leaves_before;
  size[place] = node.size;
  weight[place] = node.weight;
  impurity[place] = node.impurity;
  for (int k = 0; k < n_values; ++k) value[place * n_values + k] = leaf_values[number * n_values + k];
  if (node.n_left == 0) return;

  n_left_nodes[place] = 2 * (leaves_before[node.start + node.n_left] - n_leaves_before) - 1;
  n_subtree_nodes[place] = 2 * n_leaves - 1;
  column[place] = node.column;
  highest_left[place] = node.highest_left;
  lowest_right[place] = node.lowest_right;
  decrease[place] = node.decrease;
  saw_missing[place] = node.saw_missing;
  missing_left[place] = node.missing_left;
}
