// What the threads of a warp or a block work out together. Blocks are one-dimensional and have
// whole warps. Every thread of the warp must call a `warp_` function, and every thread of the block
// a `block_` function.
#include "records.cuh"

constexpr int WARP_SIZE = 32;
constexpr int LAST_LANE = WARP_SIZE - 1;
constexpr u32 ALL_LANES = 0xFFFFFFFFu;
constexpr int MAX_WARPS = 32;  // In a block.

__device__ inline int lane_id() { return threadIdx.x % WARP_SIZE; }

__device__ inline u32 warp_in_block() { return threadIdx.x / WARP_SIZE; }

__device__ inline i64 warp_in_grid() {
  return i64(blockIdx.x) * (blockDim.x / WARP_SIZE) + warp_in_block();
}

__device__ inline i64 thread_in_grid() { return i64(blockIdx.x) * blockDim.x + threadIdx.x; }

// The last thread is the one that gets the whole sum from `block_scan`.
__device__ inline bool is_last_thread() { return threadIdx.x == blockDim.x - 1; }

// How many of the lanes in `lanes` come before this one.
__device__ inline int lanes_below(u32 lanes) { return __popc(lanes & ((1u << lane_id()) - 1)); }

// Wraps an index below `2 * count` into [0, count), without a division.
__device__ inline int wrapped(int index, int count) {
  return index < count ? index : index - count;
}

template <class T> __device__ inline T warp_sum(T value) {
  for (int step = WARP_SIZE / 2; step > 0; step /= 2) {
    value += __shfl_xor_sync(ALL_LANES, value, step);
  }
  return value;
}

__device__ inline i64 warp_max(i64 value) {
  for (int step = WARP_SIZE / 2; step > 0; step /= 2) {
    value = max(value, __shfl_xor_sync(ALL_LANES, value, step));
  }
  return value;
}

__device__ inline i64 warp_min(i64 value) { return ~warp_max(~value); }

// The sum over this lane and those below it.
template <class T> __device__ inline T warp_scan(T value) {
  for (int step = 1; step < WARP_SIZE; step *= 2) {
    const T below = __shfl_up_sync(ALL_LANES, value, step);
    if (lane_id() >= step) value += below;
  }
  return value;
}

// The sum over this thread and those below it. Ends with a barrier.
__device__ inline i64 block_scan(i64 value) {
  __shared__ i64 warp_sums[MAX_WARPS];
  value = warp_scan(value);
  if (lane_id() == LAST_LANE) warp_sums[warp_in_block()] = value;
  __syncthreads();
  for (u32 warp = 0; warp < warp_in_block(); ++warp) value += warp_sums[warp];
  __syncthreads();
  return value;
}

// Every thread gets the result. Ends with a barrier.
__device__ inline i64 block_max(i64 value) {
  __shared__ i64 warp_maxima[MAX_WARPS];
  value = warp_max(value);
  if (lane_id() == 0) warp_maxima[warp_in_block()] = value;
  __syncthreads();
  for (u32 warp = 0; warp < blockDim.x / WARP_SIZE; ++warp) value = max(value, warp_maxima[warp]);
  __syncthreads();
  return value;
}
