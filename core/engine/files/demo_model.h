#pragma once

#include <filesystem>

#include "core/base/progress.h"

// The demo is a small Llama with seeded random weights, written out as an ordinary model folder.
namespace layerlane {

/// The config and the tokenizer.
void writeDemoConfig(const std::filesystem::path& folder);
void writeDemoWeights(const std::filesystem::path& folder, const Progress& progress);

}  // namespace layerlane
