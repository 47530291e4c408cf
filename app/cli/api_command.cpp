#include "app/cli/commands.h"
#include "app/cli/conversation.h"
#include "app/cli/interruption.h"
#include "app/cli/prompt_progress.h"
#include "app/cli/terminal.h"
#include "core/base/control_characters.h"
#include "core/base/platform/system.h"
#include "core/base/strings.h"
#include "core/engine/endpoint/endpoint.h"
#include "core/report/view/turns.h"

namespace layerlane::cli {

int apiCommand(const Options& options) {
    const std::optional<std::string> givenKey = environmentVariable("LAYERLANE_API_KEY");
    const EndpointSettings settings{options.listen,        options.port,
                                    givenKey.value_or(""), modelNamedBy(options).name(),
                                    options.allowedHosts,  options.allowedOrigins};
    ApiServer server(settings);
    Job job(options);
    Responder responder(job.model(), job.project().workload);
    const Job::Planned planned = job.prepareConversation(Responder::shapeFor(job.project().workload));

    PromptProgress progress;
    const auto log = [&](const std::string& line) {
        progress.erase();
        remark(printableLine(line));
    };
    EndpointListeners listeners;
    listeners.listening = [&](const std::string& url, const std::string& key) {
        // A key that the user gave is kept out of logs.
        if (options.json) {
            print(dumpJson({{"url", url},
                            {"key", givenKey ? Json() : Json(key)},
                            {"model", settings.modelName},
                            {"context", responder.context()}}) +
                  "\n");
            return;
        }
        print(concat("Serving ", settings.modelName, " at ", url,
                     "\nKey: ", givenKey ? "the one in LAYERLANE_API_KEY" : key, "\n"));
        remark(describePlacing(planned, responder.context()) + " Ctrl+C stops the server.");
    };
    listeners.began = [&] {
        ReplyListeners reply;
        reply.run.promptTokens = std::bind_front(&PromptProgress::show, &progress);
        return reply;
    };
    listeners.answered = [&](const Reply& reply) { log(describeTurn(reply.run, responder.context())); };
    listeners.unanswered = log;

    const Interruption interruption;
    serveEndpoint(responder, server, {samplingChoicesOf(options), options.maxNewTokens}, listeners,
                  interruption.progress());
    return exitDone;
}

}  // namespace layerlane::cli
