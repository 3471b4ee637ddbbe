// Prepares the search of a batch of open nodes. A thread takes one node.
#include "constants.cuh"
#include "growth.cuh"
#include "hashing.cuh"

// Allows `count` columns by Floyd's method, as gputree/grow/column_sampling.py does.
__device__ inline void first_draw(u64 path, int count, int n_cols, bool* allowed) {
  for (int column = 0; column < n_cols; ++column) allowed[column] = false;
  u64 bits = 0;
  for (int turn = 0; turn < count; ++turn) {
    bits = turn % 2 == 0 ? mix(path + u64(turn + 1) * DRAW_STEP) : bits >> 32;
    const int last = n_cols - count + turn;
    const int pick = int((bits & 0xFFFFFFFF) * u64(last + 1) >> 32);
    allowed[last] = allowed[pick];
    allowed[pick] = true;
  }
}

// Further draws take the columns that the first has left, from the lowest priority up.
__device__ inline u64 priority_of(u64 path, int column) { return mix(path ^ mix(u64(column))) >> 1; }

// A limit that `count` of those columns' priorities are below, found by bisection.
__device__ inline u64 priority_limit(u64 path, i64 count, int n_cols, const bool* in_first_draw) {
  u64 limit = 0;
  i64 n_below_limit = 0;
  for (u64 step = 1ULL << 63; step != 0 && n_below_limit != count; step /= 2) {
    i64 n_below = 0;
    for (int column = 0; column < n_cols; ++column) {
      n_below += !in_first_draw[column] && priority_of(path, column) < limit + step;
    }
    if (n_below <= count) {
      limit += step;
      n_below_limit = n_below;
    }
  }
  return limit;
}

// A node that has been searched in vain draws as many columns again as it has drawn so far.
extern "C" __global__ void __launch_bounds__(128, 1) draw_columns(
    const Node* __restrict__ nodes,
    const Grown* __restrict__ grown,
    i64 n_nodes,
    int n_cols,
    int max_columns,
    int n_listed,
    bool* __restrict__ allowed,    // [n_nodes, n_cols], written
    i64* __restrict__ columns) {   // [n_nodes, n_listed], written: the same, padded with NO_COLUMN
  const i64 index = thread_in_grid();
  if (index >= n_nodes) return;
  const u64 path = nodes[index].path;
  bool* node_allowed = allowed + index * n_cols;
  const i64 n_drawn = grown[nodes[index].number].n_drawn;
  const bool draws_afresh = n_drawn > 0 && n_cols > MAX_ORDERED_COLUMNS;
  if (draws_afresh) {
    const int count = 2 * n_drawn < n_cols ? int(n_drawn) : n_cols;
    first_draw(mix(path + u64(n_drawn)), count, n_cols, node_allowed);
  } else {
    first_draw(path, max_columns, n_cols, node_allowed);
  }

  if (n_drawn > 0 && !draws_afresh) {
    const i64 n_after = min(2 * n_drawn, i64(n_cols));
    const u64 from = priority_limit(path, n_drawn - max_columns, n_cols, node_allowed);
    const u64 to = priority_limit(path, n_after - max_columns, n_cols, node_allowed);
    for (int column = 0; column < n_cols; ++column) {
      const u64 priority = priority_of(path, column);
      node_allowed[column] = !node_allowed[column] && from <= priority && priority < to;
    }
  }

  i64* listed = columns + index * n_listed;
  int count = 0;
  for (int column = 0; column < n_cols && count < n_listed; ++column) {
    if (node_allowed[column]) listed[count++] = column;
  }
  while (count < n_listed) listed[count++] = NO_COLUMN;
}

extern "C" __global__ void __launch_bounds__(128, 1) list_pieces(
    const Node* __restrict__ nodes, i64 n_nodes, i64 piece_size, Piece* pieces) {
  const i64 index = thread_in_grid();
  if (index >= n_nodes) return;
  append_pieces(pieces, index, nodes[index].start, nodes[index].size, piece_size);
}

// Gives each large node the slot `first_slot + index`, and says what to sum for it.
//
// A node from `first_new` on was made in the last round. If it has a slot, that is its parent's,
// which the last round's half of the pool still holds. It is then the larger child, or else the
// smaller one just before the larger. Only the smaller child's entries are summed: into its own
// slot if it is in this batch, and else into the larger one's.
extern "C" __global__ void __launch_bounds__(128, 1) plan_histograms(
    const Node* __restrict__ waiting,     // [n_nodes]
    const Grown* __restrict__ grown,
    i64 n_nodes,
    i64 first_new,
    i64 first_slot,
    i64 piece_size,
    Node* __restrict__ nodes,             // [n_nodes], written: `waiting`, with their own slots
    Node* __restrict__ summed,            // [n_nodes], written, as the next two, for histogram.cu
    i64* __restrict__ parent_slots,
    i64* __restrict__ difference_slots,
    Piece* pieces) {                      // Of `summed`.
  const i64 index = thread_in_grid();
  if (index >= n_nodes) return;
  const auto has_parents_slot = [&](i64 place) {
    return first_new <= place && place < n_nodes && waiting[place].slot != NO_SLOT;
  };
  Node node = waiting[index];
  const auto is_sibling = [&](i64 place) {
    return has_parents_slot(place) && waiting[place].parent == node.parent;
  };

  parent_slots[index] = has_parents_slot(index) ? node.slot : NO_SLOT;
  node.slot = first_slot + index;
  difference_slots[index] = node.slot;
  nodes[index] = node;

  if (has_parents_slot(index)) {
    if (is_sibling(index + 1)) {
      difference_slots[index] = node.slot + 1;
    } else if (is_sibling(index - 1)) {
      node.size = 0;
    } else {
      const Grown& parent = grown[node.parent];
      const i64 sibling_size = parent.size - node.size;
      const bool is_left = grown[node.number].start == parent.start;
      node.start += is_left ? node.size : -sibling_size;
      node.size = sibling_size;
    }
  }
  summed[index] = node;
  append_pieces(pieces, index, node.start, node.size, piece_size);
}
