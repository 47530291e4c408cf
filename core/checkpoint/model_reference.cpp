#include "core/checkpoint/model_reference.h"

#include "core/base/dtype.h"
#include "core/base/error.h"
#include "core/base/strings.h"
#include "core/checkpoint/weight_names.h"
#include "core/platform/file.h"

namespace layerlane {
namespace {

/// Resolves links in the folders above `path` but not `path` itself: in the Hub cache a file is a link to a
/// blob, beside which there is no config.
std::filesystem::path resolvedLocation(const std::filesystem::path& path) {
    std::filesystem::path absolute = std::filesystem::absolute(path);
    if (!absolute.has_filename()) absolute = absolute.parent_path();
    std::error_code error;
    const auto parent = std::filesystem::weakly_canonical(absolute.parent_path(), error);
    absolute = (error ? absolute : parent / absolute.filename()).lexically_normal();
    return absolute.has_filename() ? absolute : absolute.parent_path();
}

}  // namespace

ModelReference ModelReference::parse(const std::string& text) {
    if (text.empty()) throw InputError("No model is named. Give a folder, a Hub id, a project, or demo.");
    if (text == "demo") return {};
    const std::filesystem::path path = pathFromUtf8(text);
    const bool namesFile = (text.ends_with(".json") || isGraphName(text) || isWeightsName(text)) &&
                           text.find_first_of("@:") == std::string::npos;
    if (!isFile(path) && !isFolder(path) && !namesFile) {
        if (const auto address = HubAddress::parse(text)) return {Kind::Hub, address->text(), ""};
    }
    return {Kind::Path, utf8(resolvedLocation(path)), ""};
}

std::string ModelReference::name() const {
    if (kind != Kind::Path) return location;
    const std::filesystem::path path = pathFromUtf8(location);
    return utf8((path.filename() == "config.json" ? path.parent_path() : path).filename());
}

Json ModelReference::toJson(const std::filesystem::path& base) const {
    Json json = Json::object();
    if (kind == Kind::Path) {
        std::filesystem::path path = pathFromUtf8(location);
        if (!base.empty()) path = path.lexically_proximate(std::filesystem::weakly_canonical(base));
        const std::u8string portable = path.generic_u8string();
        json["path"] = std::string(portable.begin(), portable.end());
    } else {
        json[kind == Kind::Hub ? "hub" : "builtin"] = location;
    }
    if (!dtype.empty()) json["dtype"] = dtype;
    return json;
}

ModelReference ModelReference::fromJson(const JsonView& view, const std::filesystem::path& base) {
    ModelReference reference;
    if (const JsonView path = view["path"]) {
        if (path.text().empty()) path.expect("a path");
        reference = {Kind::Path, utf8(resolvedLocation(base / pathFromUtf8(path.text()))), ""};
    } else if (const JsonView id = view["hub"]) {
        const auto address = HubAddress::parse(id.text());
        if (!address) id.expect("a Hub id such as openai-community/gpt2");
        reference = {Kind::Hub, address->text(), ""};
    } else if (view["builtin"].textOr("") != "demo") {
        view.expect(R"({"path": …}, {"hub": …} or {"builtin": "demo"})");
    }
    if (const JsonView dtype = view["dtype"]) {
        reference.dtype = dtype.text();
        if (!DType::named(reference.dtype).value_or(DType()).isComputeType()) {
            dtype.expect("float32, bfloat16 or float16");
        }
    }
    return reference;
}

}  // namespace layerlane
