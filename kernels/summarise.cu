// Sums over whole nodes.
//
// A block takes one piece of a node. Classes are counted in shared memory where they fit; what
// every entry adds to is summed in registers. Both go to `summary` once, at the end.
//
//   summary  [n_nodes, n_stats + 2]: the sums, zeroed, then the least and the greatest target's
//            key, set to MAX_KEY and MIN_KEY
#include "records.cuh"
#include "keys.cuh"
#include "collective.cuh"
#include "entries.cuh"

constexpr int SHARED_CLASSES = 1024;

extern "C" __global__ void __launch_bounds__(256) summarise(
    const Target* __restrict__ targets, const double* __restrict__ weights,
    const i64* __restrict__ nodes, const i64* __restrict__ pieces, int n_classes, i64* summary) {
  __shared__ Sum of_class[SHARED_CLASSES];
  const Piece piece = record<Piece>(pieces, blockIdx.x);
  const Node& node = record<Node>(nodes, piece.node);
  const int stats = n_stats(n_classes), n_shared = min(n_classes, SHARED_CLASSES);
  i64* totals = summary + piece.node * (stats + 2);
  for (int k = threadIdx.x; k < n_shared; k += blockDim.x) of_class[k] = 0;
  __syncthreads();

  i64 amount = 0, square = 0, weight = 0, low = MAX_KEY, high = MIN_KEY;
  for (i64 entry = piece.start + threadIdx.x; entry < piece.start + piece.size; entry += blockDim.x) {
    const Addend add = addend(node, targets, weights, entry);
    weight += add.weight;
    if (REGRESSION) {
      const i64 bits = __double_as_longlong(double(targets[entry]));
      const i64 key = float_key(bits, bits & MAX_KEY, MAX_KEY);
      amount += add.amount, square += add.square;
      low = min(low, key), high = max(high, key);
    } else if (add.term < SHARED_CLASSES) {
      add_shared(&of_class[add.term], add.amount);
    } else {
      add_global(&totals[add.term], add.amount);
    }
  }
  __syncthreads();

  for (int k = threadIdx.x; k < n_shared; k += blockDim.x)
    if (of_class[k]) add_global(&totals[k], of_class[k]);
  if (!COUNTED) {
    weight = warp_sum(weight);
    if (lane_id() == 0) add_global(&totals[stats - 2], weight);
    if (threadIdx.x == 0) add_global(&totals[stats - 1], piece.size);
  }
  if (REGRESSION) {
    amount = warp_sum(amount), square = warp_sum(square);
    low = warp_min(low), high = warp_max(high);
    if (lane_id() == 0) {
      add_global(&totals[0], amount);
      add_global(&totals[1], square);
      atomicMin(&totals[stats], low);
      atomicMax(&totals[stats + 1], high);
    }
  }
}
