// What the kernels share that grow whole subtrees. gputree/backends/cuda/subtrees/ launches them,
// and its records.py explains each field.
#include "atomics.cuh"
#include "collective.cuh"

struct Grown {
  i64 start;
  i64 size;
  i64 subtree;
  i64 n_left_turns;
  i64 n_drawn;
  double weight;
  double impurity;
  i64 n_left;
  i64 column;
  i64 highest_left;
  i64 lowest_right;
  double decrease;
  int saw_missing;
  int missing_left;
  i64 left_child;
  i64 priority;
  int is_reached;
  int is_admitted;
};

struct Round {
  i64 n_candidate_entries;
  i64 n_candidate_bins;
  i64 n_children;
  i64 n_new_pairs;
  i64 n_carried_pairs;
  i64 n_large;
  i64 n_small;
  i64 n_large_entries;
  i64 n_entries_done;
  i64 most_drawn;
  i64 n_admitted;
};

// A round's kernels are all queued before the host knows how many entries are candidates. If not
// all of those have been searched, the kernels after the search do nothing, and are queued again.
__device__ inline bool is_search_complete(const Round* round, i64 n_searched) {
  return round->n_candidate_entries <= n_searched;
}

// Whether a node's best cut gains enough.
__device__ inline bool is_accepted(const Root& root, const Node& node, i64 score) {
  if (score == NO_CUT) return false;
  const double generous_gain = double(score + 1) / FULL_SCORE * node.tree_loss;
  return root.min_gain == 0.0 || generous_gain >= root.min_gain;
}

// Appends a node's pieces to a list. The list is zeroed, and as long as it could have to be. Its
// first record is no piece: `node` there counts the others.
__device__ inline void append_pieces(Piece* list, i64 node, i64 start, i64 size, i64 piece_size) {
  const i64 n_pieces = (size + piece_size - 1) / piece_size;
  if (n_pieces == 0) return;
  Piece* pieces = list + 1 + add_global(&list[0].node, n_pieces);
  for (i64 index = 0; index < n_pieces; ++index) {
    const i64 skipped = index * piece_size;
    pieces[index] = {node, start + skipped, min(size - skipped, piece_size)};
  }
}
