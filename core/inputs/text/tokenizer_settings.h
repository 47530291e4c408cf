#pragma once

#include "core/inputs/text/token_model.h"
#include "core/inputs/text/tokenizer_files.h"

namespace layerlane {

/// The sections of tokenizer.json other than its "model", from which `model` was built, as the files beside
/// it change them. transformers lets those files decide on case, accents, a leading space and the special
/// tokens.
Json describeStepsWithSettings(TokenizerFiles& files, const TokenModel& model);

}  // namespace layerlane
