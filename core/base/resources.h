#pragma once

#include <string_view>

namespace layerlane {

/// The bytes of a file in resources/, such as "icons/run.svg". The build compiles those files into the
/// program, so the view is valid for as long as it runs. Throws std::logic_error for any other name.
std::string_view resource(std::string_view name);

}  // namespace layerlane
