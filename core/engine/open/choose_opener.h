#pragma once

#include <memory>

#include "core/engine/open/model_source.h"
#include "core/engine/open/opener.h"

namespace layerlane {

/// Finds out which format a model's files are in. It reads the checkpoint's headers, and downloads the
/// weights that the source asks for.
std::unique_ptr<Opener> chooseOpener(const ModelSource& source);

/// Finds a model's tokenizer without opening the model. It downloads no weights, and the result must not
/// outlive the files.
std::shared_ptr<const TokenizerSource> findTokenizer(const AdaptedFiles& files);

}  // namespace layerlane
