#include "core/engine/pretrained.h"

#include "core/engine/open/open_model.h"

namespace layerlane {
namespace {

ModelReference referenceWithAdapter(const std::string& model, const std::string& adapter) {
    ModelReference reference = ModelReference::parse(model);
    if (!adapter.empty()) reference.adapter = AdapterChoice::parse(adapter);
    return reference;
}

}  // namespace

Pretrained::Pretrained(const std::string& model, const std::string& adapter)
    : Pretrained(std::make_unique<OpenModel>(referenceWithAdapter(model, adapter))) {}

Pretrained::Pretrained(std::unique_ptr<OpenModel> model) : model_(std::move(model)) {
    model_->requireWeights();
}

Pretrained::~Pretrained() = default;
Pretrained::Pretrained(Pretrained&&) noexcept = default;
Pretrained& Pretrained::operator=(Pretrained&&) noexcept = default;

Module& Pretrained::module() const {
    return model_->module();
}

void Pretrained::place(const Plan& plan) {
    model_->place(plan);
}

std::optional<Plan> Pretrained::plan() const {
    return model_->plan();
}

void Pretrained::fuse(const std::vector<std::string>& excluded) {
    const std::optional<Plan> before = plan();
    model_->fuse(excluded);
    if (before) place(*before);
}

Pretrained Pretrained::fusedCopy(const std::vector<std::string>& excluded) const {
    if (isFused()) throw InputError(whyItCannotFuse(model_->module()));
    Pretrained copy(std::make_unique<OpenModel>(model_->reference()));
    copy.fuse(excluded);
    if (const std::optional<Plan> same = plan()) copy.place(*same);
    return copy;
}

void Pretrained::unfuse() {
    const std::optional<Plan> before = plan();
    model_->unfuse();
    if (before) place(*before);
}

bool Pretrained::isFused() const {
    return model_->fusion() != nullptr;
}

void Pretrained::save(const std::filesystem::path& folder) const {
    model_->save({folder});
}

void Pretrained::saveMerged(const std::filesystem::path& folder) const {
    model_->save({.folder = folder, .mergesAdapter = true});
}

}  // namespace layerlane
