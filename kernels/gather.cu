// Collects a shard's entries of candidate bins for the host, pair by pair, in any order.
#include "codes.cuh"
#include "collective.cuh"
#include "keys.cuh"

// A block takes one piece of a node. A thread takes one entry at a time, and tests it for each of
// the node's pairs. A warp reserves the places of its marked entries with one atomic.
extern "C" __global__ void __launch_bounds__(256, 1) gather(
    TABLE_PARAMETERS,
    const u8* __restrict__ codes,         // [n_rows, code_stride]
    i64 code_stride,
    const int* __restrict__ rows,         // [capacity]
    const u32* __restrict__ marks,        // [n_nodes, n_cols, MARK_WORDS]
    const Pair* __restrict__ pairs,       // [n_pairs]
    const i64* __restrict__ pair_bounds,  // [n_nodes + 1]: where each node's pairs start
    const Piece* __restrict__ pieces,     // [n_blocks]
    int n_cols,
    int* counts,                          // [n_pairs], zeroed
    u32* __restrict__ places,             // [n_gathered], written: in the buffer
    i64* __restrict__ keys) {             // [n_gathered], written
  const Table table = TABLE_FROM_PARAMETERS;
  const Piece piece = pieces[blockIdx.x];
  const i64 first_pair = pair_bounds[piece.node];
  const i64 stop_pair = pair_bounds[piece.node + 1];
  const u32* node_marks = marks + piece.node * n_cols * MARK_WORDS;

  // The lanes of a warp stay in the loop together, since they all vote.
  for (i64 base = threadIdx.x - lane_id(); base < piece.size; base += blockDim.x) {
    const bool has_entry = base + lane_id() < piece.size;
    const i64 entry = piece.start + base + lane_id();
    const i64 row = has_entry ? rows[entry] : 0;
    for (i64 pair_index = first_pair; pair_index < stop_pair; ++pair_index) {
      const Pair& pair = pairs[pair_index];
      const int code = codes[row * code_stride + pair.column];
      const i64 word = pair.column * MARK_WORDS + code / MARKS_PER_WORD;
      const bool is_marked = has_entry && (node_marks[word] >> (code % MARKS_PER_WORD) & 1);
      const u32 marked_lanes = __ballot_sync(ALL_LANES, is_marked);
      if (marked_lanes == 0) continue;

      int count_before = 0;
      if (lane_id() == 0) count_before = atomicAdd(&counts[pair_index], __popc(marked_lanes));
      count_before = __shfl_sync(ALL_LANES, count_before, 0);
      if (!is_marked) continue;

      const i64 index = pair.start + count_before + lanes_below(marked_lanes);
      places[index] = u32(entry);
      keys[index] = table.key(row, pair.column);
    }
  }
}
