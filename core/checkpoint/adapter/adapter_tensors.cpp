#include "core/checkpoint/adapter/adapter_tensors.h"

#include <algorithm>

#include "core/base/module_path.h"

namespace layerlane {

TensorIndex withoutPeftsWrappers(const TensorIndex& stored) {
    constexpr std::string_view holder = "base_model.model.";
    TensorIndex tensors;
    for (const auto& [name, tensor] : stored) {
        std::vector<std::string> segments =
            split(name.substr(name.starts_with(holder) ? holder.size() : 0), '.');
        // Some versions also saved the module that a copy stands in for.
        if (segments.empty() || std::ranges::count(segments, "original_module") > 0) continue;
        if (segments.back().starts_with("lora_embedding_")) segments.emplace_back("weight");
        std::erase(segments, "base_layer");
        addTensor(tensors, join(segments, "."), tensor);
    }
    return tensors;
}

bool isFactorTensor(const std::string& name) {
    const std::string_view module = lastSegment(parentPath(name));
    return module == "lora_A" || module == "lora_B" || module == "lora_embedding_A" ||
           module == "lora_embedding_B";
}

}  // namespace layerlane
