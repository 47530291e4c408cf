#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>

#include "core/models/parts/kv_cache.h"
#include "core/models/parts/rotary.h"
#include "core/models/parts/shared_input.h"

namespace layerlane {

KvCache* cacheOf(const Arguments& arguments);

struct AttentionShape {
    enum class Sees : uint8_t { Earlier, All, Encoder };

    int64_t hidden = 0;
    int64_t heads = 0;
    int64_t keyValueHeads = heads;
    int64_t headSize = hidden / heads;
    Sees sees = Sees::Earlier;
    /// 0 for one over the root of the head's size.
    double scale = 0;
    /// Each 0 for none.
    double scoreCap = 0;
    int64_t window = 0;
    std::optional<Rotation> rotation;
    /// Whether keyword::positionBias applies.
    bool isBiased = false;
    /// For attention to an encoder, as ModuleDemands::sourcePositions.
    int64_t sourcePositions = 0;

    int64_t queryWidth() const { return heads * headSize; }
    int64_t keyWidth() const { return keyValueHeads * headSize; }

    /// With as many heads as the setting says, which must divide `hidden`.
    static AttentionShape read(const JsonView& heads, int64_t fallback, int64_t hidden, Sees sees);
};

/// Every family's attention. The family adds the projections under its own names.
class Attention final : public HasSharedInput {
public:
    enum class Part : uint8_t { Query, Key, Value };
    struct Projection {
        Part part;
        const char* name;
        bool bias = true;
    };

    Attention(Origin origin, const AttentionShape& shape)
        : HasSharedInput(std::move(origin)), shape_(shape) {}

    /// In the order given.
    void addProjections(const std::array<Projection, 3>& projections);
    /// One child gives all three: one after another, or head by head.
    void useJoined(Module& joined, bool headByHead = false);
    /// Without this, it gives the heads side by side.
    void addOutput(const std::string& name, bool bias) {
        output_ = &addLinear(name, shape_.queryWidth(), shape_.hidden, bias);
    }
    void useOutput(Module& output) { output_ = &output; }
    void useNorms(Module& queries, Module& keys) { norms_ = {&queries, &keys}; }

    bool takesKeywords() const override { return true; }
    ModuleDemands demands() const override;

protected:
    Value forward(Arguments& arguments) override;

private:
    bool isCross() const { return shape_.sees == AttentionShape::Sees::Encoder; }
    at::Tensor splitHeads(const at::Tensor& projected) const;
    at::Tensor attendToSelf(const Arguments& arguments) const;
    at::Tensor attendToEncoder(const Arguments& arguments) const;
    at::Tensor attend(const at::Tensor& queries, const KeysAndValues& seen, const Arguments& arguments) const;
    void noteWhatIsHeld(ModuleDemands& demands) const;

    AttentionShape shape_;
    /// For attention to an encoder, whose projections share no input.
    std::array<Module*, 3> apart_{};
    bool isHeadByHead_ = false;
    std::array<Module*, 2> norms_{};
    Module* output_ = nullptr;
};

}  // namespace layerlane
