"""Keeps `device="auto"` from waiting for Numba's compiler.

A *recipe* says which kernels a fit needs, and can be rehearsed on a tiny table. If the rehearsal
would have to compile, NumPy does the real work, and another process compiles for next time.
"""
