#include "core/checkpoint/model_reference.h"

#include "core/base/dtype.h"
#include "core/base/error.h"
#include "core/base/platform/file.h"
#include "core/base/strings.h"
#include "core/checkpoint/weight_names.h"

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

AdapterChoice adapterAt(const ModelReference& place) {
    return {place.kind == ModelReference::Kind::Hub ? AdapterChoice::Kind::Hub : AdapterChoice::Kind::Path,
            place.location};
}

/// Reads "path" or "hub". Nothing if there is neither.
std::optional<ModelReference> readPlace(const JsonView& view, const std::filesystem::path& base) {
    if (const JsonView path = view["path"]) {
        if (path.text().empty()) path.expect("a path");
        return ModelReference{ModelReference::Kind::Path,
                              utf8(resolvedLocation(base / pathFromUtf8(path.text())))};
    }
    const JsonView id = view["hub"];
    if (!id) return std::nullopt;
    const auto address = HubAddress::parse(id.text());
    if (!address) id.expect("a Hub id such as openai-community/gpt2");
    return ModelReference{ModelReference::Kind::Hub, address->text()};
}

AdapterChoice readAdapterChoice(const JsonView& view, const std::filesystem::path& base) {
    if (!view) return {};
    if (view.json() == "none") return {AdapterChoice::Kind::None};
    const auto place = view.json().is_object() ? readPlace(view, base) : std::nullopt;
    if (!place) view.expect(R"({"path": …}, {"hub": …} or "none")");
    return adapterAt(*place);
}

DraftModel draftAt(const ModelReference& place) {
    return {place.kind == ModelReference::Kind::Hub ? DraftModel::Kind::Hub : DraftModel::Kind::Path,
            place.location};
}

DraftModel readDraftModel(const JsonView& view, const std::filesystem::path& base) {
    if (!view) return {};
    if (view.json() == "head") return {DraftModel::Kind::Head};
    const auto place = view.json().is_object() ? readPlace(view, base) : std::nullopt;
    if (!place) view.expect(R"({"path": …}, {"hub": …} or "head")");
    return draftAt(*place);
}

}  // namespace

DraftModel DraftModel::parse(const std::string& text) {
    if (text.empty()) throw InputError("No draft is named. Give a smaller model's folder or Hub id.");
    if (text == "head") return {Kind::Head};
    return draftAt(ModelReference::parse(text == "demo" ? "./demo" : text));
}

ModelReference ModelReference::ofDraft() const {
    return {draft.kind == DraftModel::Kind::Hub ? Kind::Hub : Kind::Path, draft.location};
}

AdapterChoice AdapterChoice::parse(const std::string& text) {
    if (text.empty()) throw InputError("No adapter is named. Give its folder, its Hub id, or none.");
    if (text == "none") return {Kind::None};
    // Only as a model does "demo" mean anything but a folder.
    return adapterAt(ModelReference::parse(text == "demo" ? "./demo" : text));
}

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
    if (adapter.kind == AdapterChoice::Kind::None) {
        json["adapter"] = "none";
    } else if (adapter.kind != AdapterChoice::Kind::Own) {
        const Kind place = adapter.kind == AdapterChoice::Kind::Hub ? Kind::Hub : Kind::Path;
        json["adapter"] = ModelReference{place, adapter.location}.toJson(base);
    }
    if (draft.kind != DraftModel::Kind::None)
        json["draft"] = draft.kind == DraftModel::Kind::Head ? Json("head") : ofDraft().toJson(base);
    return json;
}

ModelReference ModelReference::fromJson(const JsonView& view, const std::filesystem::path& base) {
    const auto place = readPlace(view, base);
    if (!place && view["builtin"].textOr("") != "demo")
        view.expect(R"({"path": …}, {"hub": …} or {"builtin": "demo"})");
    ModelReference reference = place.value_or(ModelReference());
    reference.adapter = readAdapterChoice(view["adapter"], base);
    reference.draft = readDraftModel(view["draft"], base);
    if (const JsonView dtype = view["dtype"]) {
        reference.dtype = dtype.text();
        if (!DType::named(reference.dtype).value_or(DType()).isComputeType()) {
            dtype.expect("float32, bfloat16 or float16");
        }
    }
    return reference;
}

ModelReference ModelReference::withPathsOf(const JsonView& view) const {
    ModelReference remote = *this;
    remote.location = view["path"].textOr(location);
    if (adapter.kind == AdapterChoice::Kind::Path) remote.adapter.location = view["adapter"]["path"].text();
    if (draft.kind == DraftModel::Kind::Path) remote.draft.location = view["draft"]["path"].text();
    return remote;
}

}  // namespace layerlane
