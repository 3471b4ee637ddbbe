// What the threads of a warp or a block work out together. Blocks are one-dimensional, of whole
// warps, and every thread of the warp or block must make the call.

constexpr u32 ALL_LANES = 0xFFFFFFFFu;
constexpr int MAX_WARPS = 32;

__device__ inline int lane_id() { return threadIdx.x % 32; }
__device__ inline i64 warp_in_grid() {
  return i64(blockIdx.x) * (blockDim.x / 32) + threadIdx.x / 32;
}
__device__ inline int lanes_below(u32 votes) { return __popc(votes & ((1u << lane_id()) - 1)); }

template <class T> __device__ inline T warp_sum(T value) {
  for (int step = 16; step; step /= 2) value += __shfl_xor_sync(ALL_LANES, value, step);
  return value;
}
__device__ inline i64 warp_max(i64 value) {
  for (int step = 16; step; step /= 2) value = max(value, __shfl_xor_sync(ALL_LANES, value, step));
  return value;
}
__device__ inline i64 warp_min(i64 value) { return ~warp_max(~value); }

// The sum over this lane and those below it.
template <class T> __device__ inline T warp_scan(T value) {
  for (int step = 1; step < 32; step *= 2) {
    const T below = __shfl_up_sync(ALL_LANES, value, step);
    if (lane_id() >= step) value += below;
  }
  return value;
}

// The sum over this thread and those below it. Ends with a barrier.
__device__ inline i64 block_scan(i64 value) {
  __shared__ i64 of_warp[MAX_WARPS];
  value = warp_scan(value);
  if (lane_id() == 31) of_warp[threadIdx.x / 32] = value;
  __syncthreads();
  for (u32 warp = 0; warp < threadIdx.x / 32; ++warp) value += of_warp[warp];
  __syncthreads();
  return value;
}

// CUDA has no signed 64-bit atomicAdd; the unsigned one gives the same bits.
__device__ inline i64 add_global(i64* sum, i64 amount) {
  return i64(atomicAdd(reinterpret_cast<u64*>(sum), u64(amount)));
}
__device__ inline int add_global(int* sum, i64 amount) { return atomicAdd(sum, int(amount)); }

// In shared memory a 64-bit atomic is a compare-and-swap loop, so add the two halves apart.
__device__ inline void add_shared(i64* sum, i64 amount) {
  u32* halves = reinterpret_cast<u32*>(sum);
  const u32 low = u32(amount);
  u32 high = u32(u64(amount) >> 32);
  if (low) high += atomicAdd(halves, low) + low < low;
  if (high) atomicAdd(halves + 1, high);
}
__device__ inline void add_shared(int* sum, i64 amount) { atomicAdd(sum, int(amount)); }
