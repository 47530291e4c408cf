#include "core/device/out_of_memory.h"

#include <optional>

#include "core/base/module_path.h"
#include "core/base/units.h"

namespace layerlane {
namespace {

std::string_view textBetween(std::string_view text, std::string_view before, std::string_view after) {
    const size_t start = text.find(before);
    if (start == std::string_view::npos) return {};
    text.remove_prefix(start + before.size());
    return text.substr(0, text.find(after));
}

std::optional<int64_t> sizeBetween(std::string_view text, std::string_view before, std::string_view after) {
    try {
        return parseSize(textBetween(text, before, after));
    } catch (const InputError&) {
        return std::nullopt;
    }
}

/// The size that ends a sentence like "… is free. 7.00 GiB allowed; …".
std::optional<int64_t> allowedIn(std::string_view message) {
    const size_t end = message.find(" allowed; ");
    const size_t start = message.rfind(". ", end);
    if (end == std::string_view::npos || start == std::string_view::npos) return std::nullopt;
    return sizeBetween(message.substr(start), ". ", " allowed; ");
}

}  // namespace

void refuseAllocation(Lane lane, int64_t bytes, int64_t capacity, int64_t free) {
    C10_THROW_ERROR(OutOfMemoryError, concat("Out of memory. Tried to allocate ", bytes, " bytes. ",
                                             lane.label(), " has a total capacity of ", capacity,
                                             " bytes of which ", free, " bytes is free."));
}

void throwIfOutOfMemory(const c10::Error& error, const std::string& modulePath) {
    // All that is known is in the message. cuBLAS and the driver allocate for themselves, and give no
    // figures.
    const std::string& message = error.msg();
    if (dynamic_cast<const c10::OutOfMemoryError*>(&error) == nullptr &&
        message.find("_ALLOC_FAILED") == std::string::npos &&
        message.find("CUDA error: out of memory") == std::string::npos) {
        return;
    }
    const std::string_view lane =
        textBetween(textBetween(message, "Tried to allocate ", " has a "), ". ", "\n");
    const auto wanted = sizeBetween(message, "Tried to allocate ", ". ");
    const auto free = sizeBetween(message, " of which ", " is free");
    // A card may have plenty free, and its allocator still refuse because of a budget.
    const auto budget = allowedIn(message);
    if (wanted && free && budget && *wanted <= *free) {
        throw OutOfMemory(
            concat(lane, " ran out of its budget of ", formatBytes(*budget), " in ", describePath(modulePath),
                   ", where it needed ", formatBytes(*wanted),
                   " more. Move modules off that lane, shorten the input, or raise the budget."));
    }
    std::string figures;
    if (wanted && free) {
        figures = concat(": it needed ", formatBytes(*wanted), " with ", formatBytes(*free), " free");
        if (*wanted > *free) figures += concat(", and is ", formatBytes(*wanted - *free), " short");
    }
    throw OutOfMemory(concat(figures.empty() ? "A GPU" : lane, " ran out of memory in ",
                             describePath(modulePath), figures,
                             ". Move modules off that lane, shorten the input, or close what else uses it."));
}

std::string messageOf(const std::exception& error) {
    if (const auto* torch = dynamic_cast<const c10::Error*>(&error)) return torch->what_without_backtrace();
    if (dynamic_cast<const std::bad_alloc*>(&error) != nullptr) return "Out of memory.";
    return error.what();
}

}  // namespace layerlane
