#pragma once

#include <filesystem>
#include <string>

#include "core/base/json_view.h"

namespace layerlane {

/// preprocessor_config.json, or else a section of processor_config.json, where transformers 5 saves the same.
class PreprocessorSettings {
public:
    PreprocessorSettings(const std::filesystem::path& folder, const char* section);

    /// Null if the folder has neither. It lasts as long as this object.
    JsonView view() const { return {document_, source_}; }

private:
    Json document_;
    std::string source_;
};

}  // namespace layerlane
