#include "core/engine/endpoint/endpoint.h"

#include "core/base/log.h"
#include "core/base/strings.h"
#include "core/device/failure.h"

namespace layerlane {
namespace {

template <typename Part>
void alsoCall(std::function<void(const Part&)>& listener, std::function<void(const Part&)> more) {
    if (!more) return;
    listener = [first = std::move(more), second = std::move(listener)](const Part& part) {
        first(part);
        if (second) second(part);
    };
}

class EndpointWorker {
public:
    EndpointWorker(Responder& responder, const TurnDefaults& defaults, const EndpointListeners& listeners,
                   const Progress& progress)
        : responder_(responder), defaults_(defaults), listeners_(listeners), progress_(progress) {}

    void serve(ApiServer& server) {
        while (const auto completion =
                   server.next(progress_.stop, std::bind_front(&EndpointWorker::noteRefusal, this))) {
            if (const std::optional<Responder::Prepared> prepared = prepare(*completion))
                answer(*completion, *prepared);
        }
    }

private:
    void note(const std::string& sentence) const {
        if (listeners_.unanswered) listeners_.unanswered(sentence);
    }

    void noteRefusal(const ApiError& error) const {
        note(concat("Refused with status ", error.status(), ": ", error.what()));
    }

    /// Nothing if it has been refused.
    std::optional<Responder::Prepared> prepare(Completion& completion) {
        CompletionRequest& request = completion.request();
        request.turn.sampling = responder_.sampling(request.sampling.over(defaults_.sampling));
        if (defaults_.maxNewTokens)
            request.turn.maxNewTokens =
                std::min(*defaults_.maxNewTokens, request.turn.maxNewTokens.value_or(INT64_MAX));
        try {
            return responder_.prepare(std::move(request.turn));
        } catch (const std::exception& error) {
            const ApiError refusal = ApiError::from(error);
            completion.fail(refusal);
            noteRefusal(refusal);
            return std::nullopt;
        }
    }

    void answer(Completion& completion, const Responder::Prepared& prepared) {
        std::stop_source stop;
        const auto requestStop = [&stop] { stop.request_stop(); };
        const std::stop_callback whenServerStops(progress_.stop, requestStop);
        const std::stop_callback whenClientLeaves(completion.clientLeft(), requestStop);
        Reply reply;
        try {
            ReplyListeners listeners = listeners_.began ? listeners_.began() : ReplyListeners();
            const ReplyParts stream = completion.begin();
            alsoCall(listeners.content, stream.content);
            alsoCall(listeners.reasoning, stream.reasoning);
            alsoCall(listeners.toolCall, stream.toolCall);
            reply = responder_.answerPrepared(prepared, listeners, {progress_.listener, stop.get_token()});
            if (reply.run.nonFinite)
                throw Error("The model's logits hold NaN or infinity, so its answer means nothing.");
        } catch (const Cancelled&) {
            completion.fail(ApiServer::stopping());
            if (!progress_.stop.stop_requested()) note("A client left, so its answer was stopped.");
            return;
        } catch (const std::exception& error) {
            const Failure failure = describeFailure(error);
            completion.fail({500, failure.message});
            if (failure.isFatal) throw;
            note("Failed: " + failure.message);
            return;
        }
        completion.finish(reply);
        if (listeners_.answered) listeners_.answered(reply);
    }

    Responder& responder_;
    const TurnDefaults& defaults_;
    const EndpointListeners& listeners_;
    const Progress& progress_;
};

}  // namespace

void serveEndpoint(Responder& responder, ApiServer& server, const TurnDefaults& defaults,
                   const EndpointListeners& listeners, const Progress& progress) {
    if (!server.isOnLoopback())
        warn(
            "Other machines can reach the endpoint, and its key and its text travel unencrypted. Use it only "
            "on a network that you trust.");
    server.start(responder.context());
    if (listeners.listening) listeners.listening(server.url(), server.key());
    EndpointWorker(responder, defaults, listeners, progress).serve(server);
}

}  // namespace layerlane
