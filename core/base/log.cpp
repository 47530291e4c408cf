#include "core/base/log.h"

#include <iostream>
#include <mutex>
#include <utility>

#include "core/base/strings.h"

namespace layerlane {
namespace {

std::mutex warningMutex;
WarningHandler warningHandler;

}  // namespace

WarningHandler setWarningHandler(WarningHandler handler) {
    const std::lock_guard lock(warningMutex);
    return std::exchange(warningHandler, std::move(handler));
}

void warn(const std::string& message) {
    const std::lock_guard lock(warningMutex);
    if (warningHandler) {
        warningHandler(message);
    } else {
        std::cerr << "warning: " << printable(message) << '\n';
    }
}

}  // namespace layerlane
