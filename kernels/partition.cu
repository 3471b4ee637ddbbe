// Regroups entries by child: the left fills its node's range from the front, the right from the
// back, in the other half of the buffers.
//
// A block takes one piece of a node, of at most PER_THREAD entries for each thread. It reserves its
// places in both children with one atomic each, so one launch serves nodes of any size. The order
// within a child then varies from run to run; no sum depends on it.
//
//   rows, targets, weights  [2 * half]
//   sides                   [n_nodes], as blank_sides makes them
#include "records.cuh"
#include "keys.cuh"
#include "collective.cuh"
#include "entries.cuh"

constexpr int PER_THREAD = 8;

extern "C" __global__ void __launch_bounds__(256, 1) partition(
    RAW_PARAMETERS, const u8* __restrict__ codes, i64 stride, int* rows, Target* targets,
    double* weights, i64 half, const i64* __restrict__ nodes, const i64* __restrict__ cuts,
    const i64* __restrict__ levels, const i64* __restrict__ pieces, i64* sides) {
  __shared__ int block_left, block_right;
  __shared__ i64 front, back;
  const Piece piece = record<Piece>(pieces, blockIdx.x);
  const Cut cut = record<Cut>(cuts, piece.node);
  Sides& found = writable<Sides>(sides, piece.node);
  if (threadIdx.x == 0) block_left = block_right = 0;
  __syncthreads();

  // All loads of codes are under way before the first is used.
  int row[PER_THREAD], code[PER_THREAD];
#pragma unroll
  for (int i = 0; i < PER_THREAD; ++i) {
    const i64 place = i * blockDim.x + threadIdx.x;
    row[i] = place < piece.size ? rows[piece.start + place] : -1;
    code[i] = row[i] < 0 ? -1 : codes[row[i] * stride + cut.column];
  }

  u32 lefts[PER_THREAD], rights[PER_THREAD];
  int n_left = 0, n_right = 0, n_missing = 0;
  i64 low = MIN_KEY, high = MAX_KEY;
#pragma unroll
  for (int i = 0; i < PER_THREAD; ++i) {
    bool left = code[i] < cut.first;
    if (code[i] == MISSING_CODE) {
      left = cut.missing_left;
      ++n_missing;
    } else if (!left && code[i] <= cut.last) {
      const i64 key = cut.set_size && cut.key ? code[i] - 1 : RAW.key(row[i], cut.column);
      left = cut.set_size ? levels[find(levels, cut.set_start, cut.set_size, key)] == key
                          : key <= cut.key;
      if (left) low = max(low, key);
      else high = min(high, key);
    }
    lefts[i] = __ballot_sync(ALL_LANES, row[i] >= 0 && left);
    rights[i] = __ballot_sync(ALL_LANES, row[i] >= 0 && !left);
    n_left += __popc(lefts[i]), n_right += __popc(rights[i]);
  }

  n_missing = warp_sum(n_missing), low = warp_max(low), high = warp_min(high);
  if (lane_id() == 0) {
    if (n_missing) add_global(&found.n_missing, n_missing);
    if (low != MIN_KEY) atomicMax(&found.low, low);
    if (high != MAX_KEY) atomicMin(&found.high, high);
    n_left = atomicAdd(&block_left, n_left), n_right = atomicAdd(&block_right, n_right);
  }
  __syncthreads();
  if (threadIdx.x == 0) {
    const Node& node = record<Node>(nodes, piece.node);
    const i64 start = node.start < half ? node.start + half : node.start - half;
    front = start + add_global(&found.n_left, block_left);
    back = start + node.size - add_global(&found.n_right, block_right) - block_right;
  }
  __syncthreads();

  i64 to_left = front + __shfl_sync(ALL_LANES, n_left, 0);
  i64 to_right = back + __shfl_sync(ALL_LANES, n_right, 0);
#pragma unroll
  for (int i = 0; i < PER_THREAD; ++i) {
    if (row[i] >= 0) {
      const i64 source = piece.start + i * blockDim.x + threadIdx.x;
      const i64 target = lefts[i] >> lane_id() & 1 ? to_left + lanes_below(lefts[i])
                                                   : to_right + lanes_below(rights[i]);
      rows[target] = row[i];
      targets[target] = targets[source];
      if (WEIGHTED) weights[target] = weights[source];
    }
    to_left += __popc(lefts[i]), to_right += __popc(rights[i]);
  }
}
