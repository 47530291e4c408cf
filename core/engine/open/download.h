#pragma once

#include <cstdint>

namespace layerlane {

/// Which of a Hub model's weights to download when it is opened. Of the others, only the headers are read.
enum class Download : uint8_t { Nothing, WhatCanRun, Everything };

}  // namespace layerlane
