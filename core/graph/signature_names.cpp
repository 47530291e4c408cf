#include "core/graph/signature_names.h"

#include "core/base/error.h"
#include "core/base/json_view.h"
#include "core/base/module_path.h"
#include "core/base/strings.h"

namespace layerlane {
namespace {

/// A loop over part of a list shows as "layers.slice(2, None, None).0", which stands for "layers.2".
std::string plainModulePath(std::string_view path) {
    std::string plain;
    int64_t start = 0;
    for (const std::string& segment : split(path, '.')) {
        if (segment.starts_with("slice(")) {
            start = parseInteger(segment.substr(6, segment.find(',') - 6)).value_or(0) % (int64_t{1} << 30);
        } else if (!segment.empty() && segment != "_modules") {
            const auto index = start > 0 && segment.size() < 9 ? parseInteger(segment) : std::nullopt;
            plain = joinPath(plain, index ? concat(start + *index) : segment);
            start = 0;
        }
    }
    return plain;
}

void collectLeaves(const JsonView& tree, const std::string& name, std::vector<std::string>& names) {
    if (!tree["type"]) {
        names.push_back(name.empty() ? "output" : name);
        return;
    }
    const Json& context = tree["context"].json();
    const Json keys = context.is_string() ? Json::parse(context.get<std::string>(), nullptr, false) : Json();
    size_t index = 0;
    for (const JsonView& child : tree["children_spec"].elements()) {
        const bool hasKey = keys.is_array() && index < keys.size() && keys[index].is_string();
        collectLeaves(child,
                      hasKey ? joinPath(name, keys[index].get<std::string>())
                             : concat(name.empty() ? "output" : name, ".", index),
                      names);
        ++index;
    }
}

}  // namespace

std::vector<StackFrame> parseModuleStack(std::string_view text) {
    std::vector<StackFrame> frames;
    for (const std::string& entry : split(text, ';')) {
        // The key and the path may each hold a slice, with commas of its own.
        size_t afterKey = 0;
        for (int64_t open = 0; afterKey < entry.size() && (open > 0 || entry[afterKey] != ','); ++afterKey)
            open += entry[afterKey] == '(' ? 1 : entry[afterKey] == ')' ? -1 : 0;
        const size_t beforeClass = entry.rfind(',');
        if (beforeClass == std::string::npos || beforeClass <= afterKey ||
            entry.starts_with("_empty_nn_module_stack"))
            continue;
        frames.push_back(
            {entry.substr(0, afterKey),
             plainModulePath(std::string_view(entry).substr(afterKey + 1, beforeClass - afterKey - 1)),
             std::string(lastSegment(std::string_view(entry).substr(beforeClass + 1)))});
    }
    return frames;
}

std::vector<std::string> namesOfLeaves(const std::string& treeSpec) {
    std::vector<std::string> names;
    try {
        const Json document = parseJson(treeSpec, "");
        const std::vector<JsonView> versionAndTree = JsonView(document, "").elements();
        if (versionAndTree.size() == 2) collectLeaves(versionAndTree.back(), "", names);
    } catch (const InputError&) {
        names.clear();
    }
    return names;
}

}  // namespace layerlane
