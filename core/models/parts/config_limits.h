#pragma once

#include <cstdint>

/// Bounds on config.json's sizes: far above any real model's, and low enough that byte counts cannot
/// overflow.
namespace layerlane::config_limit {
constexpr int64_t layers = 1 << 12;
constexpr int64_t heads = 1 << 12;
constexpr int64_t headSize = 1 << 12;
constexpr int64_t hidden = 1 << 18;
constexpr int64_t inner = 1 << 20;
constexpr int64_t vocabulary = 1 << 24;
constexpr int64_t positions = int64_t{1} << 31;
/// In one layer, and in all.
constexpr int64_t experts = 1 << 10;
constexpr int64_t allExperts = 1 << 16;
constexpr int64_t imageSide = 1 << 13;
constexpr int64_t convolutionWidth = 64;
constexpr int64_t streams = 64;
constexpr int64_t channels = 1 << 10;
}  // namespace layerlane::config_limit
