#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "core/api/http_server.h"

namespace layerlane {

struct EndpointSettings {
    std::string address = "127.0.0.1";
    /// 0 takes any that is free.
    int port = 8080;
    /// If it is empty, one is made up.
    std::string key;
    /// What clients see as the model's name.
    std::string modelName;
    /// As in Access::Settings.
    std::vector<std::string> hosts;
    std::vector<std::string> origins;
    /// The most requests that may wait while one is answered.
    size_t mostWaiting = 32;
    HttpLimits limits;
    /// The most that the waiting requests' bodies may add up to, for a large one to join them.
    size_t mostWaitingBytes = 8 * mebibyte;
};

}  // namespace layerlane
