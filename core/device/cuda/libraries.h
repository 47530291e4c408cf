#pragma once

namespace layerlane::cuda {

/// Loads LibTorch's CUDA half, and what that fails to find by itself. Throws Error on failure.
void loadLibraries();

}  // namespace layerlane::cuda
