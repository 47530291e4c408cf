#include "core/engine/hosts/orders.h"

#include "core/plan/project/project.h"

namespace layerlane {
namespace {

template <typename Enum>
Enum readEnum(const JsonView& view, Enum last) {
    return static_cast<Enum>(view.integer(0, static_cast<int64_t>(last)));
}

size_t readIndex(const JsonView& view) {
    return static_cast<size_t>(view.integer());
}

Json treeToJson(const TokenTree& tree) {
    std::vector<int> parents;
    for (int node = 1; node < tree.size(); ++node) parents.push_back(tree.parentOf(node));
    return {{"tokens", tree.tokens()}, {"parents", parents}};
}

TokenTree readTree(const JsonView& view) {
    const std::vector<int64_t> tokens = view["tokens"].integers();
    TokenTree tree(tokens.at(0));
    for (const int64_t parent : view["parents"].integers(0, std::ssize(tokens)))
        tree.add(static_cast<int>(parent), tokens.at(tree.size()));
    return tree;
}

}  // namespace

Loading Loading::of(Host host, const Plan& plan, const MachineSettings& settings, const Fit& fit) {
    Loading loading{.host = host, .plan = plan, .settings = settings.of(host), .route = fit.route(host)};
    for (const auto& [lane, use] : fit.lanes()) {
        if (lane.host() == host) loading.lanes[lane.on({})] = use;
    }
    for (const auto& [lane, cache] : fit.cachedExperts()) {
        if (lane.host() == host) loading.expertCaches[lane.on({})] = cache.bytes;
    }
    return loading;
}

Message Loading::toMessage() const {
    Json json = {{"order", order::load},
                 {"host", host.name()},
                 {"plan", planToJson(plan)},
                 {"machine", settings.toJson()},
                 {"expert_caches", bytesByLaneToJson(expertCaches)},
                 {"fused", isFused},
                 {"exact", hasExactProducts}};
    for (const auto& [lane, use] : lanes)
        json["lanes"][lane.key()] = {use.weights, use.cache,    use.working, use.reserve,
                                     use.budget,  use.drafting, use.experts};
    for (const PromptRoute::Leg& leg : route.legs)
        json["legs"].push_back({{"first", leg.firstBlock},
                                {"end", leg.endBlock},
                                {"holds", leg.holdsWeights},
                                {"part", leg.part}});
    return {std::move(json)};
}

Loading Loading::fromMessage(const Message& message) {
    const JsonView view = message.view();
    Loading loading{.host = readHost(view["host"]),
                    .plan = planFromJson(view["plan"]),
                    .settings = MachineSettings::fromJson(view["machine"]),
                    .expertCaches = readBytesByLane(view["expert_caches"]),
                    .isFused = view["fused"].flag(),
                    .hasExactProducts = view["exact"].flag()};
    for (const JsonView& lane : view["lanes"].members()) {
        const std::vector<int64_t> use = lane.integers();
        loading.lanes[Lane::parse(lane.key()).value_or(Lane::disk())] = {
            use.at(0), use.at(1), use.at(2), use.at(3), use.at(4), use.at(5), use.at(6)};
    }
    for (const JsonView& leg : view["legs"].elements())
        loading.route.legs.push_back({readIndex(leg["first"]), readIndex(leg["end"]), leg["holds"].flag(),
                                      readEnum(leg["part"], BlockPart::SecondHalf)});
    return loading;
}

Message BlockCall::toMessage() const {
    return {{{"order", order::call},
             {"session", session},
             {"capacity", capacity},
             {"chunk_tokens", chunkTokens},
             {"length", length},
             {"mark", mark},
             {"guessing", isGuessing},
             {"tree", tree ? treeToJson(*tree) : Json()},
             {"use", use},
             {"index", index},
             {"count", count},
             {"phase", chunk.pass.phase},
             {"tokens", chunk.pass.tokens},
             {"past", chunk.pass.past},
             {"wishes", wishes},
             {"first", firstBlock},
             {"end", endBlock}},
            {chunk.ids, chunk.padding, chunk.positions, hidden}};
}

BlockCall BlockCall::fromMessage(const Message& message) {
    const JsonView view = message.view();
    const std::vector<at::Tensor>& tensors = message.tensors;
    const Pass pass{readEnum(view["phase"], Phase::Generation), view["tokens"].integer(1),
                    view["past"].integer(), Pass::Logits::None};
    return {.session = view["session"].integer(),
            .capacity = view["capacity"].integer(),
            .chunkTokens = view["chunk_tokens"].integer(),
            .length = view["length"].integer(),
            .mark = view["mark"].integer(),
            .isGuessing = view["guessing"].flag(),
            .tree = view["tree"] ? std::optional(readTree(view["tree"])) : std::nullopt,
            .use = readEnum(view["use"], WeightUse::Guesses),
            .index = readIndex(view["index"]),
            .count = readIndex(view["count"]),
            .chunk = {pass, tensors.at(0), tensors.at(1), tensors.at(2)},
            .wishes = view["wishes"].json(),
            .firstBlock = readIndex(view["first"]),
            .endBlock = readIndex(view["end"]),
            .hidden = tensors.at(3)};
}

}  // namespace layerlane
