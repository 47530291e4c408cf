#include "core/checkpoint/hub/hub_settings.h"

#include <regex>

#include "core/base/error.h"
#include "core/base/platform/file.h"
#include "core/base/platform/system.h"
#include "core/base/strings.h"

namespace layerlane {
namespace {

std::optional<std::string> firstVariable(std::initializer_list<const char*> names) {
    for (const char* name : names) {
        if (auto value = environmentVariable(name)) return value;
    }
    return std::nullopt;
}

bool isSwitchedOn(std::initializer_list<const char*> names) {
    const std::string value = lowered(firstVariable(names).value_or(""));
    return value == "1" || value == "on" || value == "yes" || value == "true";
}

constexpr bool hasWindowsPaths = std::filesystem::path::preferred_separator == '\\';

/// A .env file, a service's unit or a pair of quotes hands "~" over as it is.
std::string withHomeExpanded(const std::string& path) {
    if (!path.starts_with('~')) return path;
    const size_t end = std::min(path.find_first_of(hasWindowsPaths ? "/\\" : "/"), path.size());
    const auto home = environmentVariable(hasWindowsPaths ? "USERPROFILE" : "HOME");
    const std::string user = path.substr(1, end - 1);
    if (!home || (!user.empty() && user != firstVariable({"USER", "USERNAME", "LOGNAME"}))) {
        throw InputError(concat("The Hub's folder ", inQuotes(path),
                                " starts with a home folder that is not known here. Write it out in full."));
    }
    return *home + path.substr(end);
}

/// Replaces $NAME and ${NAME}, and on Windows %NAME%. As in Python, one that is not set stays as it is.
std::string withVariablesExpanded(std::string path) {
    static const std::regex variable(hasWindowsPaths ? R"(\$(\w+)|\$\{(\w+)\}|%(\w+)%)"
                                                     : R"(\$(\w+)|\$\{(\w+)\})");
    std::string result;
    for (std::smatch found; std::regex_search(path, found, variable); path = found.suffix()) {
        const std::string name = concat(found.str(1), found.str(2), found.str(3));
        result += found.prefix().str() + environmentVariable(name.c_str()).value_or(found.str());
    }
    return result + path;
}

std::filesystem::path expandedPath(const std::string& path) {
    return pathFromUtf8(withVariablesExpanded(withHomeExpanded(path)));
}

std::filesystem::path hubHome() {
    const auto home = environmentVariable("HF_HOME");
    return expandedPath(home ? *home : utf8(userCacheFolder() / "huggingface"));
}

/// The path that the first of the variables holds, or else that entry of HF_HOME.
std::filesystem::path pathVariable(std::initializer_list<const char*> names, const char* usualName) {
    const auto value = firstVariable(names);
    return value ? expandedPath(*value) : hubHome() / usualName;
}

}  // namespace

std::filesystem::path HubSettings::cacheFromEnvironment() {
    return pathVariable({"HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE"}, "hub");
}

HubSettings HubSettings::fromEnvironment() {
    HubSettings settings;
    settings.endpoint = environmentVariable("HF_ENDPOINT").value_or("https://huggingface.co");
    while (settings.endpoint.ends_with('/')) settings.endpoint.pop_back();
    settings.cache = cacheFromEnvironment();

    settings.offline = isSwitchedOn({"HF_HUB_OFFLINE", "TRANSFORMERS_OFFLINE"});
    settings.makesLinks = !isSwitchedOn({"HF_HUB_DISABLE_SYMLINKS"});
    settings.withholdsToken = isSwitchedOn({"HF_HUB_DISABLE_IMPLICIT_TOKEN"});
    if (settings.withholdsToken) return settings;

    auto token = firstVariable({"HF_TOKEN", "HUGGING_FACE_HUB_TOKEN"});
    if (!token) {
        const std::filesystem::path file = pathVariable({"HF_TOKEN_PATH"}, "token");
        if (isFile(file)) token = readTextFile(file);
    }
    settings.token = trimmed(token.value_or(""));
    return settings;
}

}  // namespace layerlane
