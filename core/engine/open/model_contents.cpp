#include "core/engine/open/model_contents.h"

namespace layerlane {

void ModelContents::addTensors(const TensorIndex& index) {
    tensors.reserve(tensors.size() + index.size());
    for (const auto& [name, tensor] : index) {
        if (tensors.empty() || tensor.file != tensors.back().file) files.insert(tensor.file->path());
        tensors.push_back(tensor);
    }
}

void ModelContents::setStored(TensorIndex index) {
    addTensors(index);
    stored = std::make_shared<const TensorIndex>(std::move(index));
}

}  // namespace layerlane
