// The integers that an entry adds to a sum, as in gputree/backends/numpy/entries.py.
#include "atomics.cuh"
#include "objective.cuh"
#include ADDEND_FILE

// The entry at a place of the buffer, as its node quantises it.
struct Entry {
  const Node& node;
  const Target* own_targets;  // [N_OUTPUTS]
  double weight;
  Addend first;               // Of the first output. Those of the others are not kept.

  __device__ Entry(const Node& node, const Target* targets, const double* weights, i64 place)
      : node(node), own_targets(targets + place * N_OUTPUTS) {
    weight = COUNTS_ONLY ? 1.0 : node.weight_scale;
    if (WEIGHTED) weight = max(rint(weights[place] * node.weight_scale), 1.0);
    first = quantise(0);
  }

  __device__ Addend quantise(int output) const {
    const OutputNode& own = output_of(node, output);
    Target target = own_targets[output];
    if (REGRESSION) target = (target - own.target_centre) * own.target_scale;
    Addend addend = criterion::addend(own, target, weight);
    addend.weight = i64(weight);
    return addend;
  }

  __device__ Addend addend(int output) const { return output == 0 ? first : quantise(output); }
};

// Where an output's block starts among the statistics.
__device__ inline int first_stat(int n_stats, int output) {
  return output * (weight_stat(n_stats) / N_OUTPUTS);
}

// Adds an entry, atomically, to statistics that lie `step` apart.
template <Memory MEMORY, class T>
__device__ inline void add_entry(T* sums, i64 step, int n_stats, const Entry& entry) {
#pragma unroll 1
  for (int output = 0; output < N_OUTPUTS; ++output) {
    const Addend addend = entry.addend(output);
    T* block = sums + first_stat(n_stats, output) * step;
    add_atomically<MEMORY>(block + addend.term * step, addend.amount);
    if (REGRESSION) add_atomically<MEMORY>(block + SECOND_STAT * step, addend.second_amount);
  }
  if (!COUNTS_ONLY) {
    add_atomically<MEMORY>(sums + weight_stat(n_stats) * step, entry.first.weight);
    add_atomically<MEMORY>(sums + rows_stat(n_stats) * step, 1);
  }
}
