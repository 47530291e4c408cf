#pragma once

#include <string_view>

namespace layerlane {

/// The text of python/layerlane_export.py.
std::string_view exportHelperText();

}  // namespace layerlane
