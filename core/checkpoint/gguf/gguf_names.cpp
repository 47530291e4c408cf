#include "core/checkpoint/gguf/gguf_names.h"

#include <algorithm>

#include "core/base/module_path.h"
#include "core/checkpoint/gguf/gguf_architecture.h"

namespace layerlane {
namespace {

/// A number as a module's name has it, so that one module has one name.
std::optional<int64_t> moduleNumber(const std::string& text) {
    const auto number = parseInteger(text);
    return number && *number >= 0 && concat(*number) == text ? number : std::nullopt;
}

GgufNames entriesNamed(const GgufNames& names, std::string_view name, std::string_view parent) {
    GgufNames found;
    for (const GgufName& entry : names) {
        if (entry.gguf == name) found.push_back({entry.gguf, joinPath(parent, entry.module), entry.shape});
    }
    return found;
}

/// The entries for what follows the block's number in `name`.
GgufNames entriesInBlock(const GgufNames& names, std::string_view name, std::string_view blocks) {
    const std::vector<std::string> parts = split(name, '.');
    if (parts.size() < 3 || parts[0] != "blk" || !moduleNumber(parts[1])) return {};
    return entriesNamed(names, join({parts.begin() + 2, parts.end()}, "."), joinPath(blocks, parts[1]));
}

}  // namespace

GgufNames GgufNaming::entriesOf(std::string_view name) const {
    if (!isWithin(name, "blk")) return entriesNamed(outer, name, "");
    if (name == "blk") return {{"blk", std::string(blocks)}};
    const auto number = moduleNumber(std::string(lastSegment(name)));
    if (!number) return entriesInBlock(inner, name, blocks);
    if (parentPath(name) == "blk") return {{std::string(name), joinPath(blocks, lastSegment(name))}};
    // The first GGUFs of Mixtral have a tensor for each expert, as in "blk.3.ffn_up.7".
    GgufNames entries = entriesInBlock(inner, concat(parentPath(name), "_exps"), blocks);
    for (GgufName& entry : entries) entry.module = pathOfExpert(std::move(entry.module), *number);
    return entries;
}

GgufNames GgufNaming::looseEntriesOf(std::string_view name) const {
    return isWithin(name, "blk") ? entriesInBlock(loose, name, blocks) : entriesNamed(loose, name, "");
}

std::vector<std::string> GgufNaming::modulesOf(std::string_view name) const {
    std::vector<std::string> paths;
    std::ranges::transform(entriesOf(name), std::back_inserter(paths), &GgufName::module);
    return paths;
}

std::string pathOfExpert(std::string path, int64_t expert) {
    if (const size_t at = path.find(anyExpert); at != std::string::npos)
        path.replace(at, anyExpert.size(), concat(expert));
    return path;
}

const GgufNaming* ggufNamingOf(std::string_view architecture) {
    const GgufArchitecture* found = ggufArchitectureNamed(architecture);
    return found != nullptr ? &found->naming : nullptr;
}

std::string builtInGgufArchitectures() {
    std::vector<std::string> names;
    names.reserve(ggufArchitectures().size());
    for (const GgufArchitecture& architecture : ggufArchitectures()) names.emplace_back(architecture.name);
    return join(names, ", ");
}

const GgufNaming* ggufNamingOfClass(std::string_view className) {
    for (const GgufArchitecture& architecture : ggufArchitectures()) {
        if (std::ranges::count(split(architecture.classes, ' '), className) > 0) return &architecture.naming;
    }
    return nullptr;
}

std::optional<std::string_view> ggufNameOf(std::string_view module) {
    for (const GgufArchitecture& architecture : ggufArchitectures()) {
        for (const GgufName& entry : architecture.naming.inner) {
            if (entry.module == module) return entry.gguf;
        }
        for (const GgufName& entry : architecture.naming.outer) {
            if (lastSegment(entry.module) == module) return entry.gguf;
        }
    }
    return std::nullopt;
}

bool isRopeFactorsName(std::string_view name) {
    if (name.ends_with(".weight")) name = parentPath(name);
    return name == "rope_freqs" || name == "rope_factors_long" || name == "rope_factors_short";
}

}  // namespace layerlane
