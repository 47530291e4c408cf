#pragma once

// LibTorch declares its Gloo backend only on request.
#define USE_C10D_GLOO
#include <torch/csrc/distributed/c10d/ProcessGroupGloo.hpp>
