// Ranks one output of some nodes' entries, and finds the nodes' medians, as
// gputree/backends/records/medians.py defines them. The kernels run in this order: `list_targets`,
// a sort, `rank_targets`, and for the medians a running sum and `find_medians`.
//
// The nodes' entries are *listed* end to end. The kernels share these parameters:
//
//   list_starts  [n_nodes]
//   pieces       [n_blocks]: of the nodes
//   sorted_keys  [n_listed]: the keys of each node's targets, in order
#include "collective.cuh"
#include "constants.cuh"
#include "entries.cuh"
#include "median_loss.cuh"

// A block takes one piece of a node, and a thread one entry at a time.
extern "C" __global__ void __launch_bounds__(256, 1) list_targets(
    const Target* __restrict__ targets,
    const Node* __restrict__ nodes,
    const i64* __restrict__ list_starts,
    const Piece* __restrict__ pieces,
    int output,
    i64* __restrict__ keys,      // [n_listed], written
    int* __restrict__ groups) {  // [n_listed], written: the nodes' numbers
  const Piece piece = pieces[blockIdx.x];
  const i64 buffer_to_list = list_starts[piece.node] - nodes[piece.node].start;
  const i64 stop = piece.start + piece.size;
  for (i64 entry = piece.start + threadIdx.x; entry < stop; entry += blockDim.x) {
    keys[entry + buffer_to_list] = number_key(targets[entry * N_OUTPUTS + output]);
    groups[entry + buffer_to_list] = int(piece.node);
  }
}

// A block takes one piece of a node's sorted list, and a thread one entry at a time. An entry's
// rank is the number of its node's that have a lower target.
extern "C" __global__ void __launch_bounds__(256, 1) rank_targets(
    const Target* __restrict__ targets,
    const double* __restrict__ weights,
    const Node* __restrict__ nodes,
    const i64* __restrict__ list_starts,
    const Piece* __restrict__ pieces,
    const i64* __restrict__ order,       // [n_listed]: places in the list, by node and target
    const i64* __restrict__ sorted_keys,
    int output,
    i64 n_listed,
    RankedEntry* __restrict__ ranked,    // [n_listed], written
    i64* __restrict__ sorted_addends) {  // [2, n_listed + 1], zeroed: the weights and the amounts
  const Piece piece = pieces[blockIdx.x];
  const Node& node = nodes[piece.node];
  const i64 list_start = list_starts[piece.node];
  const i64 first = list_start + piece.start - node.start;
  for (i64 place = first + threadIdx.x; place < first + piece.size; place += blockDim.x) {
    const i64 entry = node.start + order[place] - list_start;
    const Addend addend = Entry(node, targets, weights, entry).addend(output);
    const i64 rank = count_below(sorted_keys + list_start, node.size, sorted_keys[place]);
    ranked[order[place]] = {addend.weight, addend.amount, rank};
    sorted_addends[WEIGHTS * (n_listed + 1) + place + 1] = addend.weight;
    sorted_addends[AMOUNTS * (n_listed + 1) + place + 1] = addend.amount;
  }
}

// A thread takes one node.
extern "C" __global__ void __launch_bounds__(128, 1) find_medians(
    const Node* __restrict__ nodes,
    const i64* __restrict__ list_starts,
    const i64* __restrict__ sorted_keys,
    const i64* __restrict__ running_sums,  // Of the sorted addends.
    int output,
    i64 n_nodes,
    i64 n_listed,
    double* __restrict__ values,           // [n_nodes, N_OUTPUTS], written, as the next
    double* __restrict__ losses) {
  const i64 index = thread_in_grid();
  if (index >= n_nodes) return;
  const Node& node = nodes[index];
  const i64 start = list_starts[index];
  const i64 stop = start + node.size;
  const RunningSums running{running_sums, n_listed};
  const i64 weight = running.between(WEIGHTS, start, stop);

  // The first target up to which the weight, less that beyond it, reaches `imbalance`.
  const auto key_reaching = [&](i64 imbalance) {
    i64 low = start;
    i64 high = stop - 1;
    while (low < high) {
      const i64 middle = (low + high) / 2;
      if (2 * running.between(WEIGHTS, start, middle + 1) - weight < imbalance) {
        low = middle + 1;
      } else {
        high = middle;
      }
    }
    return sorted_keys[low];
  };
  const i64 tolerance = weight >> BALANCE_BITS;
  const double lower = number_of_key(key_reaching(-tolerance));
  const double upper = number_of_key(key_reaching(tolerance + 1));
  values[index * N_OUTPUTS + output] = lower / 2 + upper / 2 + 0.0;

  const i64 median_key = key_reaching(0);
  const i64 low_stop = start + count_below(sorted_keys + start, node.size, median_key);
  const i64 amount = running.between(AMOUNTS, start, stop);
  losses[index * N_OUTPUTS + output] = median_loss(
      weight - 2 * running.between(WEIGHTS, start, low_stop),
      amount - 2 * running.between(AMOUNTS, start, low_stop),
      quantised_target(output_of(node, output), median_key));
}
