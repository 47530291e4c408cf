#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/base/chat_message.h"
#include "core/base/json_view.h"
#include "core/plan/model/workload.h"

namespace layerlane {

/// One turn of a conversation: what the user wrote, and what came of it.
struct Exchange {
    enum class Ending : uint8_t { StopToken, StopString, Length, ContextFull, Interrupted, Failed };

    /// What answering took.
    struct Figures {
        /// The whole conversation up to the answer, and the part of it that did not have to be read again.
        int64_t promptTokens = 0;
        int64_t cachedTokens = 0;
        int64_t newTokens = 0;
        /// Each is 0 if it was not measured.
        double promptSeconds = 0;
        double secondsPerToken = 0;
        bool simulated = false;

        bool operator==(const Figures&) const = default;
        int64_t contextUsed() const { return promptTokens + newTokens; }
    };

    std::string question;
    std::string answer;
    std::string reasoning;
    /// An answer that is still being written counts as interrupted, which it is if it is saved so.
    Ending ending = Ending::Interrupted;
    /// Nothing unless the engine got as far as to report them.
    std::optional<Figures> figures;
    /// Whether it is only shown, so that the later turns have more of the context.
    bool isLeftOut = false;

    bool operator==(const Exchange&) const = default;
    /// Whether the model sees it when it answers a later turn.
    bool isRemembered() const { return !isLeftOut && !answer.empty(); }
};

/// What the window's user and the model have said to each other.
struct Conversation {
    /// Enough to talk in, yet its cache seldom pushes a layer off a card.
    static constexpr int64_t usualContext = 4096;

    struct Settings {
        /// Empty for whatever the model's chat template supplies.
        std::string systemPrompt;
        /// Nothing for the model's own. Its seed counts only if `keepsSeed`.
        std::optional<Sampling> sampling;
        /// Otherwise each answer has a new one.
        bool keepsSeed = false;
        /// 0 for as many as the context has room for.
        int64_t maxNewTokens = 0;

        bool operator==(const Settings&) const = default;
    };

    Settings settings;
    std::vector<Exchange> exchanges;

    bool operator==(const Conversation&) const = default;

    /// What the model is given to answer the last question: the system prompt, the turns that it remembers,
    /// and that question.
    std::vector<ChatMessage> messages() const;

    /// Members that have their defaults are left out.
    Json toJson() const;
    static Conversation fromJson(const JsonView& view);
};

}  // namespace layerlane
