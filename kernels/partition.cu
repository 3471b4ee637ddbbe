// Regroups entries by child, in the other half of the buffer. The left child fills its parent's
// range from the front, and the right child from the back.
#include "atomics.cuh"
#include "collective.cuh"
#include "keys.cuh"
#include "objective.cuh"

constexpr int ENTRIES_PER_THREAD = 8;
// The row and the code that a thread holds beyond the end of its piece.
constexpr int NO_ROW = -1;
constexpr int NO_CODE = -1;

// Whether an entry with this key, which is not missing, goes left.
__device__ inline bool key_goes_left(const Split& split, const i64* levels, i64 key) {
  if (split.kind == THRESHOLD) return key <= split.key;
  return levels[find(levels, split.first_level, split.n_levels, key)] == key;
}

// A block takes one piece of a node, and a thread up to ENTRIES_PER_THREAD of its entries.
//
// The block reserves its places in both children with one atomic each, so one launch serves nodes
// of any size. The order within a child then varies from run to run, but no sum depends on it.
extern "C" __global__ void __launch_bounds__(256, 1) partition(
    TABLE_PARAMETERS,
    const u8* __restrict__ codes,      // [n_rows, code_stride]
    i64 code_stride,
    int* rows,                         // [capacity]: this and the next two are the buffer
    Target* targets,
    double* weights,
    const Node* __restrict__ nodes,    // [n_nodes]
    const Split* __restrict__ splits,  // [n_nodes]
    const i64* __restrict__ levels,
    const Piece* __restrict__ pieces,  // [n_blocks]
    Sides* sides) {                    // [n_nodes], as `new_sides` makes them, with `start` set
  __shared__ int block_n_left;
  __shared__ int block_n_right;
  __shared__ i64 block_left_start;
  __shared__ i64 block_right_start;
  const Table table = TABLE_FROM_PARAMETERS;
  const Piece piece = pieces[blockIdx.x];
  if (piece.size == 0) return;
  const Split split = splits[piece.node];
  Sides& node_sides = sides[piece.node];
  if (threadIdx.x == 0) {
    block_n_left = 0;
    block_n_right = 0;
  }
  __syncthreads();

  // Start all loads of codes before the first is used.
  int row[ENTRIES_PER_THREAD];
  int code[ENTRIES_PER_THREAD];
#pragma unroll
  for (int i = 0; i < ENTRIES_PER_THREAD; ++i) {
    const i64 place = i * blockDim.x + threadIdx.x;
    row[i] = place < piece.size ? rows[piece.start + place] : NO_ROW;
    if (row[i] == NO_ROW) {
      code[i] = NO_CODE;
    } else if (code_stride > 0) {
      code[i] = codes[row[i] * code_stride + split.column];
    } else {  // Without codes, all known values count as one bin.
      code[i] = table.is_missing(table.key(row[i], split.column), split.column) ? MISSING_CODE : 1;
    }
  }

  // Choose each entry's side. Only the codes from `first_code` to `last_code` need its key.
  const int first_code = split.kind == THRESHOLD ? int(split.first_code) : 1;
  const int last_code = split.kind == THRESHOLD ? int(split.last_code) : MAX_BINS;
  u32 left_lanes[ENTRIES_PER_THREAD];
  u32 right_lanes[ENTRIES_PER_THREAD];
  int warp_n_left = 0;
  int warp_n_right = 0;
  int n_missing = 0;
  i64 highest_left = MIN_KEY;
  i64 lowest_right = MAX_KEY;
#pragma unroll
  for (int i = 0; i < ENTRIES_PER_THREAD; ++i) {
    bool goes_left = code[i] < first_code;
    if (code[i] == MISSING_CODE) {
      goes_left = split.missing_left;
      ++n_missing;
    } else if (first_code <= code[i] && code[i] <= last_code) {
      const i64 key = split.kind == SUBSET_BY_CODE ? code[i] - 1 : table.key(row[i], split.column);
      goes_left = key_goes_left(split, levels, key);
      if (goes_left) {
        highest_left = max(highest_left, key);
      } else {
        lowest_right = min(lowest_right, key);
      }
    }
    const bool has_entry = row[i] != NO_ROW;
    left_lanes[i] = __ballot_sync(ALL_LANES, has_entry && goes_left);
    right_lanes[i] = __ballot_sync(ALL_LANES, has_entry && !goes_left);
    warp_n_left += __popc(left_lanes[i]);
    warp_n_right += __popc(right_lanes[i]);
  }

  // Each warp reports what it saw, and reserves places within the block's.
  n_missing = warp_sum(n_missing);
  highest_left = warp_max(highest_left);
  lowest_right = warp_min(lowest_right);
  int warp_left_offset = 0;
  int warp_right_offset = 0;
  if (lane_id() == 0) {
    if (n_missing > 0) add_global(&node_sides.n_missing, n_missing);
    if (highest_left != MIN_KEY) atomicMax(&node_sides.highest_left, highest_left);
    if (lowest_right != MAX_KEY) atomicMin(&node_sides.lowest_right, lowest_right);
    warp_left_offset = atomicAdd(&block_n_left, warp_n_left);
    warp_right_offset = atomicAdd(&block_n_right, warp_n_right);
  }
  __syncthreads();

  // The block reserves places within the children.
  if (threadIdx.x == 0) {
    const i64 front = node_sides.start;
    const i64 back = front + nodes[piece.node].size;
    block_left_start = front + add_global(&node_sides.n_left, block_n_left);
    block_right_start = back - add_global(&node_sides.n_right, block_n_right) - block_n_right;
  }
  __syncthreads();

  // Move the entries.
  i64 next_left = block_left_start + __shfl_sync(ALL_LANES, warp_left_offset, 0);
  i64 next_right = block_right_start + __shfl_sync(ALL_LANES, warp_right_offset, 0);
#pragma unroll
  for (int i = 0; i < ENTRIES_PER_THREAD; ++i) {
    if (row[i] != NO_ROW) {
      const bool goes_left = left_lanes[i] >> lane_id() & 1;
      const i64 source = piece.start + i * blockDim.x + threadIdx.x;
      const i64 destination = goes_left ? next_left + lanes_below(left_lanes[i])
                                        : next_right + lanes_below(right_lanes[i]);
      rows[destination] = row[i];
#pragma unroll 1
      for (int output = 0; output < N_OUTPUTS; ++output) {
        targets[destination * N_OUTPUTS + output] = targets[source * N_OUTPUTS + output];
      }
      if (WEIGHTED) weights[destination] = weights[source];
    }
    next_left += __popc(left_lanes[i]);
    next_right += __popc(right_lanes[i]);
  }
}
