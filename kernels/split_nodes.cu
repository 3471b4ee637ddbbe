// From a batch's best cuts to its children, as gputree/grow/grower.py and partition.py do it.
// `partition` runs between the two kernels. A thread takes one node.
#include "growth.cuh"
#include "hashing.cuh"

// Under `max_leaves`, best_first.cu has decided.
__device__ inline bool is_split(
    const Root& root, const Node& node, const Cut& cut, const Grown& record, int max_leaves) {
  return max_leaves > 0 ? record.is_admitted : is_accepted(root, node, cut.score);
}

// A node that is to be split gets pieces, and the others none.
extern "C" __global__ void __launch_bounds__(128, 1) plan_splits(
    const Root* __restrict__ roots,
    const Node* __restrict__ nodes,
    const Cut* __restrict__ cuts,
    const Round* __restrict__ round,
    const Grown* __restrict__ grown,
    i64 n_searched,
    i64 n_nodes,
    int max_leaves,
    i64 capacity,
    i64 piece_size,
    Split* __restrict__ splits,  // [n_nodes], written, as the next two, for `partition`
    Sides* __restrict__ sides,
    Piece* pieces) {
  const i64 index = thread_in_grid();
  if (index >= n_nodes || !is_search_complete(round, n_searched)) return;
  const Node& node = nodes[index];
  const Cut& cut = cuts[index];
  if (!is_split(roots[node.tree], node, cut, grown[node.number], max_leaves)) return;
  splits[index] = {
      THRESHOLD, cut.column, cut.missing_left, cut.key, cut.first_code, cut.last_code, 0, 0};
  sides[index] = {(node.start + capacity / 2) % capacity, 0, 0, 0, MIN_KEY, MAX_KEY};
  append_pieces(pieces, index, node.start, node.size, piece_size);
}

__device__ inline void record_split(
    const Cut& cut, const Sides& sides, bool is_coarse, bool random_cuts, Grown& record) {
  record.n_left = sides.n_left;
  record.column = cut.column;
  record.saw_missing = sides.n_missing > 0;
  record.missing_left = record.saw_missing ? cut.missing_left > 0 : sides.n_left > sides.n_right;
  record.highest_left = max(cut.highest_left, sides.highest_left);
  record.lowest_right = min(cut.lowest_right, sides.lowest_right);

  // A cut that was drawn at random, or is the edge of a bin of several values, keeps its place.
  const i64 n_missing_right = cut.missing_left ? 0 : sides.n_missing;
  const bool is_bin_edge = is_coarse && record.lowest_right < MAX_KEY;
  if (is_bin_edge || (random_cuts && sides.n_right > n_missing_right)) {
    record.highest_left = cut.key;
    record.lowest_right = cut.key + 1;
  }
}

// Records the splits, and appends each one's children to `pairs`. A node whose columns have offered
// no cut goes there again, beside an empty one, if it has more columns to draw.
extern "C" __global__ void __launch_bounds__(128, 1) make_children(
    const Root* __restrict__ roots,
    const Node* __restrict__ nodes,
    const Cut* __restrict__ cuts,
    const Sides* __restrict__ sides,
    const bool* __restrict__ coarse,  // [n_cols]: whether `max_bins` has merged any values
    i64 n_searched,
    i64 n_nodes,
    int max_leaves,
    int n_cols,
    int max_columns,
    int random_cuts,
    i64 first_number,
    i64 first_pair,
    Round* round,
    Grown* grown,
    Node* __restrict__ pairs) {       // [n, 2]
  const i64 index = thread_in_grid();
  if (index >= n_nodes || !is_search_complete(round, n_searched)) return;
  const Node& node = nodes[index];
  const Cut& cut = cuts[index];
  const Root& root = roots[node.tree];
  Grown& record = grown[node.number];

  const i64 n_drawn = max(2 * record.n_drawn, i64(max_columns));
  const bool draws_again = cut.score == NO_CUT && n_drawn < n_cols;
  if (!draws_again && !is_split(root, node, cut, record, max_leaves)) {
    add_global(&round->n_entries_done, node.size);
    return;
  }

  Node* pair = pairs + 2 * (first_pair + add_global(&round->n_new_pairs, 1));
  if (draws_again) {
    record.n_drawn = n_drawn;
    pair[0] = node;
    pair[0].slot = NO_SLOT;
    pair[1].size = 0;
    return;
  }

  const Sides& node_sides = sides[index];
  record_split(cut, node_sides, coarse[cut.column], random_cuts, record);
  record.decrease = double(cut.score) / FULL_SCORE * node.tree_loss / root.tree_loss;
  const i64 left_number = first_number + add_global(&round->n_children, 2);
  record.left_child = left_number;
  for (int branch = 0; branch < 2; ++branch) {
    const i64 offset = branch == 0 ? 0 : node_sides.n_left;
    Node child = node;
    child.start = node_sides.start + offset;
    child.size = branch == 0 ? node_sides.n_left : node_sides.n_right;
    child.number = left_number + branch;
    child.parent = node.number;
    child.depth = node.depth + 1;
    child.path = mix(node.path ^ u64(branch + 1));
    pair[branch] = child;
    const i64 n_left_turns = record.n_left_turns + 1 - branch;
    grown[child.number] = {record.start + offset, child.size, record.subtree, n_left_turns};
  }
}
