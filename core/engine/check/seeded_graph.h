#pragma once

#include <cstdint>
#include <filesystem>
#include <string>

namespace layerlane::check {

/// The graph's one input holds whole numbers below this, which it looks up in a table.
constexpr int64_t graphInputLimit = 256;

/// Writes what torch.export.save would for a small transformer with seeded weights, whose attention has
/// grouped heads of 64 and a mask.
void writeSeededGraph(int64_t tokens, const std::string& dtype, const std::filesystem::path& file);

}  // namespace layerlane::check
