#include <iostream>

#include "app/cli/chat_input.h"
#include "app/cli/commands.h"
#include "app/cli/conversation.h"
#include "app/cli/interruption.h"
#include "app/cli/prompt_progress.h"
#include "app/cli/terminal.h"
#include "core/base/platform/text_stream.h"
#include "core/base/strings.h"
#include "core/engine/converse/responder.h"
#include "core/report/view/turns.h"

namespace layerlane::cli {
namespace {

/// Whether the conversation can go on after it. The next turn connects to a lost computer again.
bool leavesConversation(const Error& error) {
    return dynamic_cast<const InputError*>(&error) != nullptr ||
           dynamic_cast<const HostLost*>(&error) != nullptr;
}

constexpr const char* chatHelp = R"help(/regenerate   answer the last message again
/undo         forget the last message and its answer
/clear        forget all but the system prompt
/system TEXT  change the system prompt; without TEXT, remove it
/file PATH    send a text file as a message
/exit         leave, as the end of the input does
For several lines, put them between """ and """, or end each but the last with a backslash.
Ctrl+C stops an answer.)help";

/// Shows one answer as it comes: the reasoning on standard error, and the content on standard output.
class AnswerDisplay {
public:
    explicit AnswerDisplay(bool asJson) : asJson_(asJson) {}

    ReplyListeners listeners() {
        ReplyListeners listeners{std::bind_front(&AnswerDisplay::addContent, this),
                                 std::bind_front(&AnswerDisplay::addReasoning, this)};
        listeners.run.promptTokens = std::bind_front(&PromptProgress::show, &progress_);
        return listeners;
    }

    const ChatMessage& soFar() const { return soFar_; }

    void showEnd(const Reply& reply, int64_t context) {
        if (!asJson_) return endWith(describeTurn(reply.run, context));
        Json json = jsonWith(reply.run.stopReason);
        json.update(
            {{"token_ids", reply.tokens},
             {"prompt_tokens", reply.run.promptTokens},
             {"cached_tokens", reply.run.cachedTokens},
             {"prefill_seconds", reply.run.prefillSeconds},
             {"seconds_per_token", reply.run.secondsPerToken ? Json(*reply.run.secondsPerToken) : Json()},
             {"decoding", reply.run.decoding ? reply.run.decoding->toJson() : Json()}});
        print(dumpJson(json) + "\n");
    }

    void showStopped() {
        if (!asJson_) return endWith("Stopped on request.");
        print(dumpJson(jsonWith(StopReason::Interrupted)) + "\n");
    }

private:
    void addReasoning(const std::string& text) {
        progress_.erase();
        soFar_.reasoning += text;
        if (!asJson_) remarkPiece(text);
    }

    void addContent(const std::string& text) {
        progress_.erase();
        if (!asJson_ && soFar_.content.empty() && !soFar_.reasoning.empty()) remark("\n");
        soFar_.content += text;
        if (!asJson_) print(text);
    }

    void endWith(const std::string& note) {
        progress_.erase();
        print("\n");
        remark(note + "\n");
    }

    Json jsonWith(std::optional<StopReason> reason) {
        progress_.erase();
        return {{"content", soFar_.content},
                {"reasoning", soFar_.reasoning},
                {"stop_reason", stopReasonToJson(reason)}};
    }

    bool asJson_;
    PromptProgress progress_;
    ChatMessage soFar_{"assistant"};
};

class TerminalChat {
public:
    explicit TerminalChat(const Options& options)
        : options_(options),
          job_(options),
          responder_(job_.model(), job_.project().workload),
          system_(options.system) {
        // Before the weights are read, which may take minutes.
        responder_.chatFormat();
    }

    int carryOut() {
        const Job::Planned planned = job_.prepareConversation(Responder::shapeFor(job_.project().workload));
        ChatInput input;
        if (input.isTyped())
            remark(concat(job_.model().summary().describe(), "\n",
                          describePlacing(planned, responder_.context()), "\nType a message, or /help.\n"));
        while (const std::optional<ChatInput::Entry> entry = input.next()) {
            if (entry->command == "/exit" || entry->command == "/quit") break;
            try {
                obey(*entry);
            } catch (const Error& error) {
                // A script's later messages would build on an answer that never came.
                if (!input.isTyped() || !leavesConversation(error)) throw;
                std::cerr << "error: " << printable(error.what()) << "\n\n";
            }
        }
        return isSound_ ? exitDone : exitFailed;
    }

private:
    void obey(const ChatInput::Entry& entry) {
        if (entry.command.empty()) return ask(entry.text);
        if (entry.command == "/help") return remark(concat(chatHelp, "\n"));
        if (entry.command == "/file") return askFromFile(entry.text);
        if (entry.command == "/system") {
            system_ = entry.text.empty() ? std::nullopt : std::optional(entry.text);
            return remark(system_ ? "The system prompt is changed.\n" : "There is now no system prompt.\n");
        }
        if (entry.command == "/clear") {
            history_.clear();
            return remark("The conversation starts afresh.\n");
        }
        if (entry.command != "/undo" && entry.command != "/regenerate")
            throw InputError(concat(inQuotes(entry.command),
                                    " is not a command. /help lists them. To send it as ",
                                    R"(a message, put it between """ and """.)"));
        if (history_.empty()) throw InputError("There is no message yet.");
        if (history_.back().role == "assistant") history_.pop_back();
        if (entry.command == "/regenerate") return answer();
        history_.pop_back();
        remark("The last message is forgotten.\n");
    }

    void askFromFile(const std::string& path) {
        if (path.empty() || path == "-") throw InputError("Name the file, as in /file notes.txt.");
        ask(readPromptFile(path));
    }

    void ask(const std::string& text) {
        // A message that got no answer waits only for /regenerate.
        if (!history_.empty() && history_.back().role == "user") history_.pop_back();
        history_.push_back({"user", text});
        try {
            answer();
        } catch (const Error&) {
            history_.pop_back();
            throw;
        }
    }

    void answer() {
        Turn turn{history_, responder_.sampling(samplingChoicesOf(options_)), options_.maxNewTokens};
        if (system_) turn.messages.insert(turn.messages.begin(), {"system", *system_});
        if (options_.think) turn.setThinking(*options_.think);
        AnswerDisplay display(options_.json);
        const Interruption interruption;
        try {
            const Reply reply = responder_.answer(turn, display.listeners(), interruption.progress());
            display.showEnd(reply, responder_.context());
            history_.push_back(reply.message);
            isSound_ = isSound_ && !reply.run.nonFinite;
        } catch (const Cancelled&) {
            display.showStopped();
            if (!display.soFar().content.empty()) history_.push_back(display.soFar());
        } catch (const ContextFull& error) {
            throw InputError(concat(error.what(), history_.size() > 1 ? " /undo and /clear make room." : ""));
        }
        Interruption::passOnTermination();
    }

    const Options& options_;
    Job job_;
    Responder responder_;
    std::optional<std::string> system_;
    std::vector<ChatMessage> history_;
    bool isSound_ = true;
};

}  // namespace

int chatCommand(const Options& options) {
    return TerminalChat(options).carryOut();
}

}  // namespace layerlane::cli
