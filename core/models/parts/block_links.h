#pragma once

#include <map>

#include "core/kernels/attending.h"
#include "core/models/parts/chain.h"

namespace layerlane {

/// What a decoder's blocks leave for later ones, during one pass.
struct BlockLinks {
    /// By the attention module that made them, on the device that has its cache.
    std::map<const Module*, KeysAndValues> keysAndValues;
    /// The latest indexer's choice, as Attending::toChosen() takes it; undefined if it keeps every key.
    at::Tensor chosenKeys;

    /// Returns the step that gives them to the blocks of `stack`.
    static Step addTo(Stack& stack) {
        stack.linksBlocks();
        return Step::aside([](Arguments& arguments) {
            arguments.keywords.set(keyword::links, Value::of(std::make_shared<BlockLinks>()));
        });
    }

    /// Those among the call's keywords, or null.
    static BlockLinks* of(const Arguments& arguments) {
        const Value& links = arguments.keywords[keyword::links];
        return links.isNothing() ? nullptr : links.as<std::shared_ptr<BlockLinks>>().get();
    }
};

}  // namespace layerlane
