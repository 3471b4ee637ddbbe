// Copies entries to the branches of multiway splits.
//
// A block takes one piece of a node, and a thread one entry at a time. The lanes of a warp that go
// to the same child reserve their places with one atomic.
//
//   cursors  [n_children]: where each child's entries start
#include "records.cuh"
#include "keys.cuh"
#include "collective.cuh"
#include "entries.cuh"

constexpr double LEAST_WEIGHT = 0x1p-800;

extern "C" __global__ void __launch_bounds__(256, 1) fan_out(
    RAW_PARAMETERS, int* rows, Target* targets, double* weights, const i64* __restrict__ cuts,
    const i64* __restrict__ branches, const i64* __restrict__ pieces, i64* cursors) {
  const Piece piece = record<Piece>(pieces, blockIdx.x);
  const Cut cut = record<Cut>(cuts, piece.node);
  const Raw raw = RAW;
  for (i64 base = threadIdx.x - lane_id(); base < piece.size; base += blockDim.x) {
    const bool active = base + lane_id() < piece.size;
    const i64 entry = piece.start + (active ? base + lane_id() : 0);
    const i64 key = raw.key(rows[entry], cut.column);
    const bool shared = active && cut.missing_left && raw.is_missing(key, cut.column);

    // Every lane calls this. One with nothing to copy passes the branch -1.
    const auto copy = [&](i64 branch, double share) {
      const i64 child = branch < 0 ? -1 : record<Branch>(branches, branch).child;
      const u32 peers = __match_any_sync(ALL_LANES, child);
      const int leader = __ffs(peers) - 1;
      i64 target = child >= 0 && lane_id() == leader ? add_global(&cursors[child], __popc(peers)) : 0;
      target = __shfl_sync(ALL_LANES, target, leader) + lanes_below(peers);
      if (child < 0) return;
      rows[target] = rows[entry];
      targets[target] = targets[entry];
      if (WEIGHTED) weights[target] = max(weights[entry] * share, LEAST_WEIGHT);
    };
    const int step = sizeof(Branch) / sizeof(i64);
    copy(active && !shared ? find(branches, cut.set_start, cut.set_size, key, step) : -1, 1.0);
    if (__ballot_sync(ALL_LANES, shared))
      for (i64 branch = cut.set_start; branch < cut.set_start + cut.set_size; ++branch)
        copy(shared ? branch : -1, record<Branch>(branches, branch).share);
  }
}
