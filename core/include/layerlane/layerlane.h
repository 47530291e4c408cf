// The library's public interface: this header and those that it includes, each marked "Public header".
// Every other header under core/ is internal and may change.
#pragma once

#include "core/base/error.h"
#include "core/base/log.h"
#include "core/base/progress.h"
#include "core/device/devices.h"
#include "core/dispatch/alignment_hook.h"
#include "core/dispatch/dispatcher.h"
#include "core/dispatch/offload.h"
#include "core/dispatch/offload_folder.h"
#include "core/dispatch/weight_source.h"
#include "core/nn/build_scope.h"
#include "core/nn/hook.h"
#include "core/nn/hook_registry.h"
#include "core/nn/layers.h"
#include "core/nn/module.h"
#include "core/nn/value.h"
#include "core/nn/weight.h"
#include "core/plan/lane.h"
#include "core/plan/module_traits.h"
#include "core/plan/plan.h"
#include "core/plan/precision.h"
