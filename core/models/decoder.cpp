#include "core/models/decoder.h"

#include <ATen/ATen.h>

namespace layerlane {

int64_t earlierTokens(const Arguments& arguments) {
    const LayerStates* states = statesOf(arguments);
    return states != nullptr ? states->pass().past : 0;
}

at::Tensor positionsOf(const Arguments& arguments) {
    if (const Value& given = arguments.keywords[keyword::positions]; given.isTensor()) return given.tensor();
    return positionsOfPass(arguments, arguments.tensor(0).device());
}

Step addRotary(Stack& stack, const std::string& className, std::vector<RopeConfig> ropes,
               bool pairsNeighbours) {
    // The tables, in the making or copied to where they are used.
    int64_t tableBytes = 0;
    for (const RopeConfig& rope : ropes) tableBytes += 24 * rope.width;
    Module& rotary =
        stack.addPart<RotaryEmbedding>("rotary_emb", className, std::move(ropes), pairsNeighbours);
    for (const auto& child : stack.children()) stack.holds(*child, tableBytes);
    return Step::aside([&rotary](Arguments& arguments) {
        // Some frequencies depend on the length of the whole sequence, and must not on how it is cut.
        const LayerStates* states = statesOf(arguments);
        const int64_t length = states != nullptr ? states->length() : arguments.tensor(0).size(1);
        arguments.keywords.set(keyword::rotation, rotary.call({{positionsOf(arguments), Value::of(length)}}));
    });
}

Step addPositions(Stack& stack, Module& table) {
    stack.holds(table, table.demands().outputBytes);
    return Step::addRows(table, &positionsOf);
}

Steps runBlocks(PartList& blocks) {
    return {Step::aside([](Arguments& arguments) { arguments.keywords.set(keyword::positions, {}); }), blocks,
            Step::aside([](Arguments& arguments) { arguments.keywords = {}; })};
}

void runDecoder(Stack& model, Steps decoder, Module& head, Steps afterwards) {
    const Step keepWanted(
        [](at::Tensor hidden, Arguments& arguments) {
            if (const Value& wanted = arguments.keywords[keyword::lastHidden]; !wanted.isNothing())
                *wanted.as<at::Tensor*>() = hidden;
            const Value& keep = arguments.keywords[keyword::logitsToKeep];
            // A copy, so that the other positions are freed.
            if (!keep.isNothing() && hidden.size(1) > keep.as<int64_t>())
                return hidden.slice(1, -keep.as<int64_t>()).clone();
            return hidden;
        },
        {});
    model.runs(inTurn({std::move(decoder), {keepWanted, head}, std::move(afterwards)}));
}

Steps encodeThenDecode(Module& encoder, Module& decoder) {
    return {Step::aside([&encoder](Arguments& arguments) {
                Value::Map& keywords = arguments.keywords;
                if (keywords[keyword::source].isNothing()) return;
                Value encoded = encoder.call({{keywords[keyword::source]},
                                              {{{keyword::attentionMask, keywords[keyword::sourceMask]}}}});
                keywords.set(keyword::source, {});
                keywords.set(keyword::encoded, std::move(encoded));
            }),
            decoder, Step::aside([](Arguments& arguments) { arguments.keywords.set(keyword::encoded, {}); })};
}

Steps inTurn(std::initializer_list<Steps> parts) {
    Steps steps;
    for (const Steps& part : parts) steps.insert(steps.end(), part.begin(), part.end());
    return steps;
}

}  // namespace layerlane
