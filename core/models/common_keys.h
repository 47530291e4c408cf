#pragma once

#include <string>

#include "core/models/families.h"

// transformers' masks, caches and loaders act on some keys of any config, whether or not its family declares
// them. tests/reference/make_config_keys.py finds them.
namespace layerlane {

/// Throws NotBuiltIn, naming the key, if one of those would make transformers compute otherwise than the
/// model.
void refuseUnhonouredKeys(const JsonView& config, Family::Windows windows, const ModelTraits& model);

/// A sentence saying that auto_map names Python code which is not run; empty if it names none.
std::string noteOnOwnCode(const JsonView& config);

}  // namespace layerlane
