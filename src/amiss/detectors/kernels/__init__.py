"""The Numba code behind IsolationForest, LocalOutlierFactor and OneClassSVM.

Kernels allocate nothing, check no bounds and release the GIL. The modules one level up own the memory and the threads.
"""
