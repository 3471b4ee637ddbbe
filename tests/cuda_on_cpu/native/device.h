// The part of CUDA C++ that kernels may use, spelled for g++. Included before the .cu file.
#pragma once
#include <type_traits>
#include "runtime.h"

#define __global__ inline  // So that only the kernel asked for is emitted.
#define __device__
#define __host__
#define __forceinline__ inline
#define __launch_bounds__(...)
#define __align__(n) __attribute__((aligned(n)))
#define __shared__ thread_local  // build.py points `extern __shared__` at dynamic_shared.
#define __syncthreads() emu::barrier(__LINE__)
#define EMU_UNCHECKED __attribute__((noinline, no_sanitize("thread", "undefined")))

extern const uint3 threadIdx, blockIdx, blockDim, gridDim;
constexpr int warpSize = 32;

#define EMU_VECTORS(name, T) \
  struct alignas(2 * sizeof(T)) name##2 { T x, y; }; \
  struct alignas(4 * sizeof(T)) name##4 { T x, y, z, w; }; \
  inline name##2 make_##name##2(T x, T y) { return {x, y}; } \
  inline name##4 make_##name##4(T x, T y, T z, T w) { return {x, y, z, w}; }
EMU_VECTORS(uchar, unsigned char) EMU_VECTORS(int, int)
EMU_VECTORS(uint, unsigned) EMU_VECTORS(float, float)

#define EMU_CAST(name, To, From) inline To name(From v) { return __builtin_bit_cast(To, v); }
EMU_CAST(__float_as_int, int, float) EMU_CAST(__float_as_uint, unsigned, float)
EMU_CAST(__int_as_float, float, int) EMU_CAST(__uint_as_float, float, unsigned)
EMU_CAST(__double_as_longlong, long long, double) EMU_CAST(__longlong_as_double, double, long long)

inline double rint(double v) { return __builtin_rint(v); }  // All are exactly rounded in CUDA too.
inline double ceil(double v) { return __builtin_ceil(v); }
inline double sqrt(double v) { return __builtin_sqrt(v); }
inline int __popc(unsigned v) { return __builtin_popcount(v); }
inline int __popcll(emu::u64 v) { return __builtin_popcountll(v); }
inline int __clz(int v) { return v ? __builtin_clz(v) : 32; }
inline int __ffs(int v) { return __builtin_ffs(v); }
template <class T> T __ldg(const T* p) { return *p; }
// As in CUDA, min and max prefer a number to a NaN.
template <class A, class B> auto min(A a, B b) { return a < b || b != b ? a : b; }
template <class A, class B> auto max(A a, B b) { return a > b || b != b ? a : b; }

// Fibers switch only inside check_access, so the unchecked update after it is atomic.
#define EMU_ATOMIC(name, updated, ...) \
  template <class T> EMU_UNCHECKED T name(T* p, __VA_OPT__(__VA_ARGS__,) std::decay_t<T> v) { \
    emu::check_access(p, sizeof(T), true, EMU_CALLER); \
    if (emu::u64(p) % sizeof(T)) emu::fail("misaligned access", EMU_CALLER); \
    const T old = *p; \
    return *p = updated, old; \
  }
EMU_ATOMIC(atomicAdd, old + v) EMU_ATOMIC(atomicSub, old - v) EMU_ATOMIC(atomicExch, v)
EMU_ATOMIC(atomicMin, min(old, v)) EMU_ATOMIC(atomicMax, max(old, v))
EMU_ATOMIC(atomicAnd, old & v) EMU_ATOMIC(atomicOr, old | v) EMU_ATOMIC(atomicXor, old ^ v)
EMU_ATOMIC(atomicCAS, old == expected ? v : old, std::decay_t<T> expected)

namespace emu {
inline int lane() { return (threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z)) % 32; }
template <class T> union Bits { u64 raw; T value; };
template <class T> u64 raw(T value) { Bits<T> bits{0}; bits.value = value; return bits.raw; }
}  // namespace emu

// A lane whose source lies outside its group of `width` lanes keeps its own value.
#define EMU_SHUFFLE(name, source) \
  template <class T> T name(unsigned mask, T value, int n, int width = 32) { \
    const int me = emu::lane(), at = me % width; \
    return emu::Bits<T>{emu::warp_exchange(emu::WarpOp::shuffle, mask, emu::raw(value), source)}.value; \
  }
EMU_SHUFFLE(__shfl_sync, me - at + (n & (width - 1)))
EMU_SHUFFLE(__shfl_up_sync, at >= (n & 31) ? me - (n & 31) : me)
EMU_SHUFFLE(__shfl_down_sync, at + (n & 31) < width ? me + (n & 31) : me)
EMU_SHUFFLE(__shfl_xor_sync, (me ^ (n & 31)) < me - at + width ? me ^ (n & 31) : me)
inline void __syncwarp(unsigned mask = ~0u) { emu::warp_exchange(emu::WarpOp::sync, mask, 0, 0); }
inline unsigned __ballot_sync(unsigned mask, int vote) {
  return emu::warp_exchange(emu::WarpOp::ballot, mask, vote, 0);
}
template <class T> unsigned __match_any_sync(unsigned mask, T value) {
  return emu::warp_exchange(emu::WarpOp::match, mask, emu::raw(value), 0);
}
