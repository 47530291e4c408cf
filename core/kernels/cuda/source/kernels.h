#pragma once

// Every kernel. What card.cuh defines must come before this.

#include "core/kernels/cuda/source/attention.h"
#include "core/kernels/cuda/source/experts.h"
#include "core/kernels/cuda/source/gating.h"
#include "core/kernels/cuda/source/heads.h"
#include "core/kernels/cuda/source/product.h"
#include "core/kernels/cuda/source/recurrence.h"
#include "core/kernels/cuda/source/routing.h"
