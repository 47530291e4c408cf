#include "core/plan/project/job_files.h"

#include <algorithm>
#include <array>

#include "core/base/error.h"
#include "core/base/platform/file.h"
#include "core/base/strings.h"
#include "core/checkpoint/formats/safetensors.h"
#include "core/checkpoint/weight_names.h"

namespace layerlane {
namespace {

/// What opening a model looks for in its folder.
constexpr std::array modelFolderNames{model_file::config,
                                      model_file::generationConfig,
                                      model_file::tokenizer,
                                      model_file::weights,
                                      model_file::weightsIndex,
                                      model_file::torchWeights,
                                      model_file::torchWeightsIndex,
                                      model_file::offloadIndex,
                                      model_file::pipelineIndex,
                                      model_file::graph,
                                      "adapter_config.json",
                                      "adapter_model.bin",
                                      "adapter_model.safetensors",
                                      "added_tokens.json",
                                      "chat_template.jinja",
                                      "chat_template.json",
                                      "hf_quant_config.json",
                                      "merges.txt",
                                      "modules.json",
                                      "1_Pooling/config.json",
                                      "sentence_bert_config.json",
                                      "preprocessor_config.json",
                                      "processor_config.json",
                                      "special_tokens_map.json",
                                      "tokenizer_config.json",
                                      "vocab.json",
                                      "vocab.txt"};

/// With its links followed, as far as it exists.
std::filesystem::path truePlaceOf(const std::filesystem::path& path) {
    std::error_code unknown;
    const std::filesystem::path absolute = std::filesystem::absolute(path, unknown);
    const std::filesystem::path place = std::filesystem::weakly_canonical(absolute, unknown);
    return unknown ? absolute.lexically_normal() : place;
}

bool beginsWithMark(const InputFile& file, OutputKind kind) {
    if (kind == OutputKind::Tensors) return isSafetensorsFor(file, outputsPurpose);
    return file.readString(0, std::min<int64_t>(file.size(), std::ssize(traceOpening))) == traceOpening;
}

}  // namespace

void JobFiles::add(const std::filesystem::path& path, const std::string& role) {
    files_.emplace_back(path, role);
}

void JobFiles::addModelFolder(const std::filesystem::path& folder) {
    for (const char* name : modelFolderNames)
        add(folder / name, isFile(folder / name) ? modelRole : "a name that the model would be read from");
}

void JobFiles::requireUnused(const std::filesystem::path& path) const {
    const std::filesystem::path place = truePlaceOf(path);
    for (const auto& [file, role] : files_) {
        if (isSameFileAsAny(path, {file}) || truePlaceOf(file) == place)
            throw InputError(concat(utf8(path), " is ", role, ". Choose another name."));
    }
}

void requireReplaceable(const std::filesystem::path& path, OutputKind kind) {
    if (!isFile(path)) return;
    const InputFile file(path, InputFile::Watch::Nothing);
    if (file.size() == 0 || beginsWithMark(file, kind)) return;
    throw InputError(concat(utf8(path), " exists, and is not ",
                            kind == OutputKind::Trace ? "a trace" : "a file of outputs",
                            " that Layerlane wrote. Choose another name, or replace it with --force."));
}

}  // namespace layerlane
