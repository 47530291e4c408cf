// Ministral 3, which is Mistral with queries that grow with their position.

#include "core/models/families.h"
#include "core/models/families/llama_like.h"

namespace layerlane {

std::unique_ptr<Model> buildMinistral3(const JsonView& config, const ModelOptions& options) {
    LlamaLike ministral(config, options, "Ministral3",
                        {.vocabulary = 131072,
                         .inner = 14336,
                         .layers = 34,
                         .keyValueHeads = 8,
                         .headSize = 128,
                         .positions = 262144,
                         .epsilon = 1e-5});
    std::ranges::fill(ministral.windows, ministral.readWindow(0));
    ministral.interleavesHeads = options.hasGgufLayout;

    const Json usual = {{"rope_type", "yarn"},
                        {"rope_theta", 1e6},
                        {"factor", 16},
                        {"mscale", 1},
                        {"mscale_all_dim", 1},
                        {"original_max_position_embeddings", 16384},
                        {"llama_4_scaling_beta", 0.1}};
    const JsonView given = config[config["rope_scaling"].json().empty() ? "rope_parameters" : "rope_scaling"];
    const JsonView rope = given ? given : config.asMember("rope_parameters", usual);
    ministral.ropes = {RopeConfig::read(config, rope, ministral.ropeDefaults)};
    ministral.attention.queryGrowth = rope["llama_4_scaling_beta"].numberOr(0);
    if (ministral.attention.queryGrowth == 0) return ministral.build();

    const int64_t original = ministral.ropes.front().originalPositions;
    ministral.attention.queryGrowthSpan =
        original > 0 ? original : rope["original_max_position_embeddings"].integer(1);
    ministral.beforeBlocks = [](Stack& /*stack*/) {
        return Steps{Step::aside([](Arguments& arguments) {
            arguments.keywords.set(keyword::growthPositions, positionsOf(arguments));
        })};
    };
    return ministral.build();
}

}  // namespace layerlane
