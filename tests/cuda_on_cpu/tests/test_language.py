"""The emulated CUDA built-ins follow the CUDA programming guide."""

import numpy as np
import pytest

from .. import cupy as cp
from .. import device, nvrtc
from ..build import CompileException
from ..kernels import KernelError

OPTIONS = ("--fmad=false",)
T = np.arange(64)
LANE = T % 32
RESULTS = {
    "out[t] = __shfl_sync(~0u, t, 3, 8);": T // 8 * 8 + 3,
    "out[t] = __shfl_up_sync(~0u, t, 2, 16);": np.where(T % 16 >= 2, T - 2, T),
    "out[t] = __shfl_down_sync(~0u, t + 0.5, 5) * 2;": np.where(LANE < 27, T + 5, T) * 2 + 1,
    "out[t] = __shfl_xor_sync(~0u, t, 9);": T ^ 9,
    "out[t] = __ballot_sync(~0u, t % 2 && t < 40);": np.where(T < 32, 0xAAAAAAAA, 0xAA),
    "out[t] = __ballot_sync(0x55555555u << t % 2, 1);": 0x55555555 << T % 2,
    "out[t] = __match_any_sync(~0u, t / 4);": 15 << LANE // 4 * 4,
    "out[t] = __popc(t) + 100 * __clz(t) + 10000 * __ffs(t);": [
        t.bit_count() + 100 * (32 - t.bit_length()) + 10000 * (t & -t).bit_length()
        for t in range(64)
    ],
    "out[t] = rint(t / 2.0) + 100 * rint(sqrt(double(t * t)));": np.rint(T / 2) + 100 * T,
    "out[t] = __float_as_uint(-1.0f * t);": (-T.astype(np.float32)).view(np.uint32),
    "__shared__ int s[64]; s[t] = t; __syncwarp(); out[t] = s[t ^ 31];": T ^ 31,
    "__shared__ int s; s = 0; __syncthreads(); atomicMax(&s, t); __syncthreads(); out[t] = s;": 63,
    "out[t] = t; auto* p = (unsigned*)&out[t]; atomicCAS(p, 5, 0); atomicOr(p, 64);": T * (T != 5)
    | 64,
    "out[t] = t; __syncthreads(); uint4 v = *(uint4*)out; __syncthreads(); out[t] = v.z;": 1,
    "extern __shared__ __align__(16) char d[]; d[t] = t; __syncthreads(); out[t] = d[9];": 9,
}
FAULTS = {
    "out[t] = ((uint4*)(out + 1))->x;": "misaligned",
    "out[t] = t * 2000000000;": "signed overflow",
    "out[t] = 1u << t;": "bad shift",
    "out[t] = 1 / t;": "bad integer division",
    "__syncwarp(1);": "not in the mask",
    "if (t > 40) return; __syncthreads();": "divergent barrier",
    "__shared__ int s[12289]; s[t] = t; __syncthreads(); out[t] = s[0];": "too much shared memory",
}


def source(body: str) -> str:
    return f'extern "C" __global__ void k(long long* out) {{ const int t = threadIdx.x; {body} }}'


def run(body: str, grid: tuple[int, ...] = (1,), block: tuple[int, ...] = (64,)) -> np.ndarray:
    out = cp.zeros(64, np.int64)
    kernel = cp.RawModule(code=source(body), options=OPTIONS).get_function("k")
    kernel(grid, block, (out,), shared_mem=64)
    return cp.asnumpy(out)


@pytest.mark.parametrize("body", RESULTS)
def test_result(body: str) -> None:
    np.testing.assert_array_equal(run(body), RESULTS[body])
    assert "k" in nvrtc.resources(source(body), "sm_75", OPTIONS)


@pytest.mark.parametrize("body", FAULTS)
def test_fault(body: str) -> None:
    with pytest.raises(KernelError, match=FAULTS[body]):
        run(body)


def test_three_dimensions() -> None:
    body = """int b = blockIdx.x + gridDim.x * (blockIdx.y + gridDim.y * blockIdx.z);
        out[b * 8 + t + 2 * threadIdx.y + 4 * threadIdx.z] += __shfl_xor_sync(0xff, t, 2) + 1;"""
    np.testing.assert_array_equal(run(body, (2, 2, 2), (2, 2, 2)), T % 2 + 1)


@pytest.mark.parametrize(("grid", "block"), [((1,), (63,)), ((63,), (1,))])
def test_seed_decides_the_order(grid: tuple[int], block: tuple[int]) -> None:
    orders = []
    for device.seed in (0, 0, 1):
        orders.append(list(run("out[atomicAdd((int*)&out[63], 1)] = t + blockIdx.x;", grid, block)))
    assert orders[0] == orders[1] != orders[2]


def test_templates_need_name_expressions() -> None:
    code = """template <class V> __global__ void k(V* out, V v) {
                extern __shared__ double d[]; __shared__ V s; s = d[0] = v; *out = s + d[0]; }
              __global__ void mangled() {}"""
    module = cp.RawModule(code=code, options=OPTIONS, name_expressions=["k<float>"])
    out = cp.empty(1, np.float32)
    module.get_function("k<float>")((1,), (1,), (out, np.float32(1.25)), shared_mem=8)
    assert out.item() == 2.5
    with pytest.raises(CompileException, match="linkage"):
        module.get_function("mangled")


def test_only_shared_memory_the_kernel_reaches_counts() -> None:
    unused = "__device__ int* f() { __shared__ int big[20000]; return big; }"
    code = unused + source("extern volatile __shared__ int d[]; d[t] = 7; out[t] = d[t];")
    out = cp.empty(1, np.int64)
    cp.RawModule(code=code, options=OPTIONS).get_function("k")((1,), (1,), (out,), shared_mem=4)
    assert out.item() == 7


def test_nvrtc_rejects_what_only_gxx_accepts() -> None:
    with pytest.raises(CompileException, match="atomicAdd"):
        nvrtc.resources(source("atomicAdd(out, 1LL);"), "sm_75", OPTIONS)
