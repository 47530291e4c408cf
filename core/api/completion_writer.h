#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "core/api/completion_request.h"

namespace layerlane {

/// Puts the answer to one request into OpenAI's forms.
class CompletionWriter {
public:
    /// `created` is in seconds since 1970.
    CompletionWriter(const CompletionRequest& request, std::string modelName, int64_t created);

    /// The response to a request that is not streamed.
    Json whole(const Reply& reply) const;

    /// The chunks of one that is, in this order.
    std::vector<Json> opening() const;
    Json reasoning(const std::string& text) const;
    Json content(const std::string& text) const;
    Json toolCall(const ToolCall& call);
    std::vector<Json> closing(const Reply& reply) const;

private:
    Json envelope(Json choices, bool isChunk) const;
    /// `part` is a chat's message or delta, or else the text.
    Json withChoice(Json part, Json finishReason, bool isChunk) const;

    bool isChat_;
    bool streamsUsage_;
    std::string id_;
    std::string modelName_;
    int64_t created_;
    int64_t callsWritten_ = 0;
};

}  // namespace layerlane
