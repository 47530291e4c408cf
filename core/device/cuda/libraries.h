#pragma once

#include <filesystem>

namespace layerlane::cuda {

/// Loads LibTorch's CUDA half, and what that fails to find by itself. Throws Error on failure.
void loadLibraries();

/// The file of the NVRTC that came with LibTorch. Throws Error if there is none.
std::filesystem::path compilerLibrary();

}  // namespace layerlane::cuda
