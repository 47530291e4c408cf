#pragma once

#include <cstdint>
#include <string>

#include "core/base/json_view.h"
#include "core/checkpoint/tensor_index.h"

namespace layerlane {

/// How the model that an adapter was trained on differs from its base's config.json. Each member is empty or
/// 0 where it does not.
struct BaseChanges {
    std::string className;
    int64_t labels = 0;
    int64_t vocabulary = 0;

    /// The class follows from the adapter's task, as in peft's AutoPeftModel, and the sizes from the head and
    /// the table that it brings. Throws NotBuiltIn for a task that no built-in class does.
    static BaseChanges between(const JsonView& baseConfig, const JsonView& adapterConfig,
                               const TensorIndex& adapterTensors);

    bool any() const { return !className.empty() || labels > 0 || vocabulary > 0; }
    void applyTo(Json& baseConfig) const;
};

}  // namespace layerlane
