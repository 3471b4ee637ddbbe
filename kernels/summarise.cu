// Sums over whole nodes.
#include "collective.cuh"
#include "entries.cuh"
#include "keys.cuh"

// The first so many classes are summed in shared memory.
constexpr int SHARED_CLASSES = 1024;

// A block takes one piece of a node for one output, which is its y, and a thread one entry at a
// time. Classes are summed in shared memory where they fit, and what every entry adds to is summed
// in registers. Both go to the node's summary once, at the end.
//
// A summary has the statistics, zeroed, and then the keys of each output's least and greatest
// target, set to MAX_KEY and MIN_KEY.
extern "C" __global__ void __launch_bounds__(256) summarise(
    const Target* __restrict__ targets,  // [capacity]
    const double* __restrict__ weights,  // [capacity]
    const Node* __restrict__ nodes,      // [n_nodes]
    const Piece* __restrict__ pieces,    // [n_blocks]
    int n_classes,
    i64* summaries) {                    // [n_nodes, n_stats + 2 * N_OUTPUTS]
  __shared__ Sum class_sums[SHARED_CLASSES];
  const Piece piece = pieces[blockIdx.x];
  if (piece.size == 0) return;
  const Node& node = nodes[piece.node];
  const int n_stats = count_stats(n_classes);
  const int n_shared = min(n_classes, SHARED_CLASSES);
  const int output = N_OUTPUTS > 1 ? blockIdx.y : 0;
  i64* summary = summaries + piece.node * (n_stats + 2 * N_OUTPUTS);
  i64* totals = summary + first_stat(n_stats, output);
  i64* target_range = summary + n_stats + 2 * output;
  for (int k = threadIdx.x; k < n_shared; k += blockDim.x) class_sums[k] = 0;
  __syncthreads();

  i64 weight = 0;
  i64 amount = 0;
  i64 second_amount = 0;
  i64 lowest = MAX_KEY;
  i64 highest = MIN_KEY;
  const i64 stop = piece.start + piece.size;
  for (i64 entry = piece.start + threadIdx.x; entry < stop; entry += blockDim.x) {
    const Addend addend = Entry(node, targets, weights, entry).addend(output);
    weight += addend.weight;
    if (REGRESSION) {
      const i64 key = number_key(targets[entry * N_OUTPUTS + output]);
      amount += addend.amount;
      second_amount += addend.second_amount;
      lowest = min(lowest, key);
      highest = max(highest, key);
    } else if (addend.term < SHARED_CLASSES) {
      add_shared(&class_sums[addend.term], addend.amount);
    } else {
      add_global(&totals[addend.term], addend.amount);
    }
  }
  __syncthreads();

  for (int k = threadIdx.x; k < n_shared; k += blockDim.x) {
    if (class_sums[k] != 0) add_global(&totals[k], class_sums[k]);
  }
  if (!COUNTS_ONLY && output == 0) {
    weight = warp_sum(weight);
    if (lane_id() == 0) add_global(&summary[weight_stat(n_stats)], weight);
    if (threadIdx.x == 0) add_global(&summary[rows_stat(n_stats)], piece.size);
  }
  if (REGRESSION) {
    amount = warp_sum(amount);
    second_amount = warp_sum(second_amount);
    lowest = warp_min(lowest);
    highest = warp_max(highest);
    if (lane_id() == 0) {
      add_global(&totals[0], amount);
      add_global(&totals[SECOND_STAT], second_amount);
      atomicMin(&target_range[0], lowest);
      atomicMax(&target_range[1], highest);
    }
  }
}
