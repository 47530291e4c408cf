#include "core/checkpoint/hub_settings.h"

#include <functional>

#include "core/base/strings.h"
#include "core/platform/file.h"
#include "core/platform/system.h"

namespace layerlane {
namespace {

std::optional<std::string> firstVariable(std::initializer_list<const char*> names) {
    for (const char* name : names) {
        if (auto value = environmentVariable(name)) return value;
    }
    return std::nullopt;
}

std::filesystem::path pathVariable(std::initializer_list<const char*> names,
                                   const std::function<std::filesystem::path()>& fallback) {
    const auto value = firstVariable(names);
    return value ? pathFromUtf8(*value) : fallback();
}

std::filesystem::path hubHome() {
    return pathVariable({"HF_HOME"}, [] { return userCacheFolder() / "huggingface"; });
}

}  // namespace

std::filesystem::path HubSettings::cacheFromEnvironment() {
    return pathVariable({"HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE"}, [] { return hubHome() / "hub"; });
}

HubSettings HubSettings::fromEnvironment() {
    HubSettings settings;
    settings.endpoint = environmentVariable("HF_ENDPOINT").value_or("https://huggingface.co");
    while (settings.endpoint.ends_with('/')) settings.endpoint.pop_back();
    settings.cache = cacheFromEnvironment();

    auto token = firstVariable({"HF_TOKEN", "HUGGING_FACE_HUB_TOKEN"});
    const auto tokenFile = pathVariable({"HF_TOKEN_PATH"}, [] { return hubHome() / "token"; });
    if (!token && isFile(tokenFile)) token = readTextFile(tokenFile);
    settings.token = trimmed(token.value_or(""));

    const std::string offline =
        lowered(firstVariable({"HF_HUB_OFFLINE", "TRANSFORMERS_OFFLINE"}).value_or(""));
    settings.offline = offline == "1" || offline == "on" || offline == "yes" || offline == "true";
    return settings;
}

}  // namespace layerlane
