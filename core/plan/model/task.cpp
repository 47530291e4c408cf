#include "core/plan/model/task.h"

#include <array>

#include "core/base/enum_names.h"

namespace layerlane {
namespace {

constexpr std::array<std::string_view, 9> taskNames{"text-generation",         "fill-mask",
                                                    "text-classification",     "image-classification",
                                                    "text2text-generation",    "automatic-speech-recognition",
                                                    "tensor-to-tensor",        "feature-extraction",
                                                    "image-feature-extraction"};

}  // namespace

std::string_view nameOf(Task task) {
    return taskNames.at(static_cast<size_t>(task));
}

Task readTask(const JsonView& view) {
    if (!view) return Task::ContinueText;
    const std::optional<Task> task = enumNamed<Task>(taskNames, view.text());
    if (!task) view.expect("the name of a task");
    return *task;
}

}  // namespace layerlane
