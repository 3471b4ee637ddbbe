// Collects the entries of the bins in doubt. The driver then sorts them by pair and key.
//
// A block takes one piece of a node, and a thread one entry at a time, which it tests for each of
// the node's pairs. A warp reserves the places of its hits with one atomic.
//
//   bounds   [n_nodes + 1]: where each node's pairs start
//   cursors  [n_pairs], zeroed
//   groups   the pair's number; if `narrow`, times 2^33 plus the key, so that one sort is enough
#include "records.cuh"
#include "keys.cuh"
#include "collective.cuh"

extern "C" __global__ void __launch_bounds__(256, 1) gather(
    RAW_PARAMETERS, const u8* __restrict__ codes, i64 stride, const int* __restrict__ rows,
    const u32* __restrict__ marks, const i64* __restrict__ pairs, const i64* __restrict__ bounds,
    const i64* __restrict__ pieces, int n_cols, int narrow, int* cursors, u32* __restrict__ entries,
    i64* __restrict__ keys, i64* __restrict__ groups) {
  const Piece piece = record<Piece>(pieces, blockIdx.x);
  const i64 first_pair = bounds[piece.node], last_pair = bounds[piece.node + 1];
  marks += piece.node * n_cols * (MAX_CODES / 32);
  for (i64 base = threadIdx.x - lane_id(); base < piece.size; base += blockDim.x) {
    const bool active = base + lane_id() < piece.size;
    const i64 entry = piece.start + base + lane_id(), row = active ? rows[entry] : 0;
    for (i64 index = first_pair; index < last_pair; ++index) {
      const Pair& pair = record<Pair>(pairs, index);
      const int code = codes[row * stride + pair.column];
      const bool hit = active && (marks[pair.column * (MAX_CODES / 32) + code / 32] >> code % 32 & 1);
      const u32 hits = __ballot_sync(ALL_LANES, hit);
      if (!hits) continue;
      const int reserved = lane_id() == 0 ? atomicAdd(&cursors[index], __popc(hits)) : 0;
      const i64 place = pair.start + __shfl_sync(ALL_LANES, reserved, 0) + lanes_below(hits);
      if (!hit) continue;
      const i64 key = RAW.key(row, pair.column);
      entries[place] = u32(entry);
      keys[place] = key;
      groups[place] = narrow ? (index << 33) + key : index;
    }
  }
}
