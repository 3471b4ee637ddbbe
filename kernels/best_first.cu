// `max_leaves`, for one tree: which splits best-first growth would make of those found so far, as in
// gputree/grow/best_first.py. More splits can only push one later, so one that is out stays out.
#include "constants.cuh"
#include "growth.cuh"

// An integer from 1 up that orders gains as they are after rounding to GAIN_BITS, half to even.
__device__ inline i64 priority_of(double gain) {
  constexpr int DROPPED_BITS = 53 - GAIN_BITS;
  const i64 bits = __double_as_longlong(gain);
  const i64 is_odd = bits >> DROPPED_BITS & 1;
  return ((bits + (1LL << (DROPPED_BITS - 1)) - 1 + is_odd) >> DROPPED_BITS) + 1;
}

// A thread takes one node of a batch.
extern "C" __global__ void __launch_bounds__(128, 1) offer_splits(
    const Root* __restrict__ roots,
    const Node* __restrict__ nodes,
    const Cut* __restrict__ cuts,
    const Round* __restrict__ round,
    i64 n_searched,
    i64 n_nodes,
    Grown* __restrict__ grown) {
  const i64 index = thread_in_grid();
  if (index >= n_nodes || !is_search_complete(round, n_searched)) return;
  const Node& node = nodes[index];
  const i64 score = cuts[index].score;
  if (!is_accepted(roots[node.tree], node, score)) return;
  grown[node.number].priority = priority_of(double(score) / FULL_SCORE * node.tree_loss);
}

// One block replays the growth from the root, with a thread for each leaf that the tree may have.
// In each turn the leaf of the highest priority is split, or of equal ones the leftmost. Its thread
// goes on with the left child, and the next idle thread takes the right.
extern "C" __global__ void __launch_bounds__(1024, 1) admit_splits(
    i64 n_searched,
    i64 n_grown,
    int max_leaves,
    Round* round,
    Grown* grown) {  // [n_grown]: `is_reached` and `is_admitted` are written
  __shared__ i64 right_child;
  if (!is_search_complete(round, n_searched)) return;
  for (i64 number = threadIdx.x; number < n_grown; number += blockDim.x) {
    grown[number].is_reached = number == 0;
    grown[number].is_admitted = 0;
  }
  __syncthreads();

  constexpr i64 NO_NODE = -1;  // Also of a child that is yet to be made.
  i64 leaf = threadIdx.x == 0 ? 0 : NO_NODE;
  int n_leaves = 1;
  for (; n_leaves < max_leaves; ++n_leaves) {
    const i64 priority = leaf == NO_NODE ? 0 : grown[leaf].priority;
    const i64 highest = block_max(priority);
    if (highest == 0) break;
    const i64 leftness = priority == highest ? -grown[leaf].start : MIN_KEY;
    if (leftness == block_max(leftness)) {
      grown[leaf].is_admitted = 1;
      const i64 left = grown[leaf].left_child;
      leaf = left > 0 ? left : NO_NODE;
      right_child = left > 0 ? left + 1 : NO_NODE;
      if (left > 0) grown[left].is_reached = grown[left + 1].is_reached = 1;
    }
    __syncthreads();
    if (int(threadIdx.x) == n_leaves) leaf = right_child;
  }
  if (threadIdx.x == 0) round->n_admitted = n_leaves - 1;
}

// Takes out what has grown from splits that have since fallen out. A thread takes one node.
extern "C" __global__ void __launch_bounds__(128, 1) drop_splits(
    i64 n_grown, Grown* __restrict__ grown) {
  const i64 number = thread_in_grid();
  if (number >= n_grown) return;
  if (!grown[number].is_admitted) grown[number].n_left = 0;
  if (!grown[number].is_reached) grown[number].size = 0;
}
