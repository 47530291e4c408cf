#pragma once

#include <c10/core/Stream.h>
#include <c10/core/impl/VirtualGuardImpl.h>

namespace layerlane {

inline c10::Stream currentStream(c10::Device device) {
    return c10::impl::VirtualGuardImpl(device.type()).getStream(device);
}

inline c10::Stream newStream(c10::Device device) {
    return c10::impl::VirtualGuardImpl(device.type()).getNewStream(device);
}

}  // namespace layerlane
