#include "core/report/protocol/messages.h"

#include <array>

#include "core/base/enum_names.h"
#include "core/base/error.h"
#include "core/base/platform/file.h"
#include "core/base/strings.h"
#include "core/plan/model/sampling_json.h"
#include "core/plan/project/project.h"
#include "core/report/protocol/tables.h"

namespace layerlane::protocol {
namespace {

// In the order of the variants' alternatives.
constexpr std::array<std::string_view, 15> requestTypes{
    "open",       "run", "verify", "inspect", "save",  "replan", "stop",   "browse",
    "check_gpus", "ask", "serve",  "glance",  "count", "weigh",  "connect"};
constexpr std::array<std::string_view, 28> eventTypes{
    "hello",   "working", "warning",   "samples", "traced",   "shapes",   "replanned",
    "text",    "opened",  "inspected", "saved",   "finished", "verified", "failed",
    "stopped", "listed",  "found",     "checked", "said",     "answered", "listening",
    "serving", "served",  "routed",    "glanced", "counted",  "weighed",  "connected"};
static_assert(requestTypes.size() == std::variant_size_v<decltype(Request::body)>);
static_assert(eventTypes.size() == std::variant_size_v<decltype(Event::body)>);

// In the order of Working::Unit's values.
constexpr std::array<std::string_view, 3> unitNames{"bytes", "steps", "tokens"};

Json messageToJson(const ChatMessage& message) {
    Json json = {{"role", message.role}, {"content", message.content}};
    if (!message.reasoning.empty()) json["reasoning"] = message.reasoning;
    return json;
}

ChatMessage readMessage(const JsonView& view) {
    return {view["role"].text(), view["content"].text(), view["reasoning"].textOr("")};
}

struct FieldWriter {
    Json& json;

    void operator()(const Open& open) const {
        json.update(
            {{"model", open.model.toJson()}, {"machine", open.machine.toJson(MachineSettings::For::Engine)}});
        if (open.refreshes) json["refresh"] = true;
    }
    void operator()(const Connect& connect) const { (*this)(Open{connect.model, connect.machine}); }
    void operator()(const Glance& glance) const {
        json.update({{"model", glance.model.toJson()}, {"list_choices", glance.listsChoices}});
    }
    void operator()(const Count& count) const {
        json.update({{"model", count.model.toJson()}, {"workload", count.workload.toJson()}});
    }
    void operator()(const Inspect& inspect) const {
        json.update({{"model", inspect.model.toJson()}, {"tensor", inspect.tensor}});
    }
    void operator()(const Save& save) const {
        json.update({{"model", save.model.toJson()},
                     {"folder", utf8(save.options.folder)},
                     {"torch", save.options.format == SaveOptions::Format::Torch},
                     {"max_shard_bytes", save.options.maxShardBytes},
                     {"dtype", save.options.dtype},
                     {"merge_adapter", save.options.mergesAdapter}});
    }
    void operator()(const Replan& replan) const {
        json.update({{"machine", replan.machine.toJson(MachineSettings::For::Engine)},
                     {"plan", planToJson(replan.plan)}});
    }
    void operator()(const Stop& /*stop*/) const {}
    void operator()(const Browse& browse) const { json["path"] = browse.path; }
    void operator()(const Job& job) const {
        json["model"] = job.model.toJson();
        json["machine"] = job.machine.toJson(MachineSettings::For::Engine);
        json["plan"] = planToJson(job.plan);
        json["workload"] = job.workload.toJson();
        if (job.fused) json["fused"] = true;
        if (!job.profiles) json["profiles"] = false;
    }
    void operator()(const Ask& ask) const {
        (*this)(static_cast<const Job&>(ask));
        for (const ChatMessage& message : ask.messages) json["messages"].push_back(messageToJson(message));
        if (ask.sampling) json["sampling"] = samplingToJson(*ask.sampling);
        if (ask.maxNewTokens) json["max_new_tokens"] = *ask.maxNewTokens;
    }
    void operator()(const Serve& serve) const {
        (*this)(static_cast<const Job&>(serve));
        json.update({{"port", serve.port}, {"key", serve.key}});
    }
    void operator()(const CheckGpus& check) const { json["full"] = check.full; }

    void operator()(const Hello& hello) const {
        json["release"] = hello.release;
        json.update(hello.machine.toJson());
    }
    void operator()(const Listed& listed) const { json["result"] = listed.listing.toJson(); }
    void operator()(const Working& work) const {
        json.update({{"stage", work.stage},
                     {"done", work.done},
                     {"total", work.total},
                     {"unit", unitNames.at(static_cast<size_t>(work.unit))}});
    }
    void operator()(const Warning& warning) const { json["message"] = warning.message; }
    void operator()(const Text& text) const { json["text"] = text.text; }
    void operator()(const Opened& opened) const {
        json["model"] = opened.model.toJson();
        json.update(opened.machine.toJson());
        Json& shards = json["shards"] = Json::array();
        for (const auto& [from, file] : opened.shards) shards.push_back({{"from", from}, {"file", file}});
        json["awaits_download"] = opened.awaitsDownload;
        if (opened.fused) json["fused"] = opened.fused->toJson();
        json["converses"] = opened.converses;
        if (opened.converses) json["sampling"] = samplingToJson(opened.ownSampling);
    }
    void operator()(const Connected& connected) const {
        json["problems"] = connected.problems;
        json.update(connected.machine.toJson());
    }
    void operator()(const Glanced& glanced) const {
        json.update({{"model", glanced.model.toJson()}, {"choices", glanced.choices}});
        json.update(glanced.machine.toJson());
    }
    void operator()(const Counted& counted) const { json["tokens"] = counted.tokens; }
    void operator()(const Weighed& weighed) const { json["result"] = weighed.losses.toJson(); }
    void operator()(const Said& said) const {
        if (!said.content.empty()) json["content"] = said.content;
        if (!said.reasoning.empty()) json["reasoning"] = said.reasoning;
    }
    void operator()(const Answered& answered) const {
        json.update({{"message", messageToJson(answered.message)}, {"result", answered.result.toJson()}});
    }
    void operator()(const Listening& listening) const {
        json.update({{"url", listening.url}, {"key", listening.key}});
    }
    void operator()(const Serving& /*serving*/) const {}
    void operator()(const Served& served) const {
        if (served.result) json["result"] = served.result->toJson();
        if (!served.problem.empty()) json["problem"] = served.problem;
    }
    void operator()(const Routed& routed) const { routed.routing.addTo(json); }
    void operator()(const Saved& saved) const { json["bytes"] = saved.bytes; }
    void operator()(const Replanned& replanned) const { json["plan"] = planToJson(replanned.plan); }
    void operator()(const Inspected& inspected) const { json["result"] = inspected.statistics.toJson(); }
    void operator()(const Finished& finished) const { json["result"] = finished.result.toJson(); }
    void operator()(const Verified& verified) const { json["result"] = verified.verdict.toJson(); }
    void operator()(const Stopped& /*stopped*/) const {}
    void operator()(const Failed& failed) const {
        json.update({{"message", failed.message}, {"bad_input", failed.badInput}});
        if (failed.endsEngine) json["ends_engine"] = true;
        if (failed.promptTokens > 0) json["prompt_tokens"] = failed.promptTokens;
        if (!failed.suggestion.empty()) json["suggestion"] = failed.suggestion;
    }
    void operator()(const Found& found) const { json["result"] = found.finding.toJson(); }
    void operator()(const Checked& checked) const { json["passed"] = checked.passed; }
    void operator()(const CallRecords& batch) const { json["samples"] = toTable(batch.records); }
    void operator()(const Shapes& shapes) const { json["calls"] = toTable(shapes.calls); }
    void operator()(const Traced& traced) const {
        json["spans"] = toTable(traced.piece.spans);
        json["memory"] = toTable(traced.piece.memory);
    }
};

template <typename Message>
std::string encodeMessage(const Message& message, std::string_view type) {
    Json json = {{"protocol", version}, {"type", type}, {"id", message.id}};
    std::visit(FieldWriter{json}, message.body);
    return dumpJson(json) + "\n";
}

void checkVersion(const JsonView& message) {
    const int64_t theirs = message["protocol"].integer();
    if (theirs != version) {
        message.fail(concat("uses protocol version ", theirs, " where ", version,
                            " is expected. Use a window and an engine from the same Layerlane."));
    }
}

MachineSettings settingsOfRequest(const JsonView& view) {
    return MachineSettings::fromJson(view["machine"], MachineSettings::For::Engine);
}

Job readJob(const JsonView& view) {
    return {
        ModelReference::fromJson(view["model"]), settingsOfRequest(view),     planFromJson(view["plan"]),
        Workload::fromJson(view["workload"]),    view["fused"].flagOr(false), view["profiles"].flagOr(true)};
}

Ask readAsk(const JsonView& view) {
    Ask ask{readJob(view)};
    for (const JsonView& message : view["messages"].elements()) ask.messages.push_back(readMessage(message));
    if (ask.messages.empty()) view["messages"].expect("a list of at least one message");
    if (view["sampling"]) ask.sampling = readSampling(view["sampling"]);
    if (view["max_new_tokens"]) ask.maxNewTokens = view["max_new_tokens"].integer(1, RunShape::mostTokens);
    return ask;
}

Serve readServe(const JsonView& view) {
    return {readJob(view), static_cast<int>(view["port"].integerOr(0, 0, Serve::highestPort)),
            view["key"].textOr("")};
}

Working readWorking(const JsonView& view) {
    const auto unit = enumNamed<Working::Unit>(unitNames, view["unit"].text());
    if (!unit) view["unit"].expect("bytes, steps or tokens");
    return {view["stage"].text(), view["done"].integer(), view["total"].integer(), *unit};
}

Failed readFailed(const JsonView& view) {
    return {view["message"].text(), view["bad_input"].flag(), view["ends_engine"].flagOr(false),
            view["prompt_tokens"].integerOr(0), view["suggestion"].textOr("")};
}

Served readServed(const JsonView& view) {
    return {view["result"] ? std::optional(RunResult::fromJson(view["result"])) : std::nullopt,
            view["problem"].textOr("")};
}

Save readSave(const JsonView& view) {
    return {ModelReference::fromJson(view["model"]),
            {pathFromUtf8(view["folder"].text()),
             view["torch"].flag() ? SaveOptions::Format::Torch : SaveOptions::Format::Safetensors,
             view["max_shard_bytes"].integer(), view["dtype"].text(), view["merge_adapter"].flagOr(false)}};
}

Opened readOpened(const JsonView& view) {
    Opened opened{ModelSummary::fromJson(view["model"]), Machine::fromJson(view)};
    for (const JsonView& shard : view["shards"].elements())
        opened.shards[shard["from"].integer()] = shard["file"].text();
    opened.awaitsDownload = view["awaits_download"].flag();
    if (view["fused"]) opened.fused = FusedOutline::fromJson(view["fused"]);
    opened.converses = view["converses"].flag();
    opened.ownSampling = readSampling(view["sampling"]);
    return opened;
}

Connected readConnected(const JsonView& view) {
    Connected connected{Machine::fromJson(view)};
    for (const JsonView& problem : view["problems"].elements()) connected.problems.push_back(problem.text());
    return connected;
}

/// The events that advice rests on.
std::optional<Event> decodeAdvice(int64_t id, const std::string& type, const JsonView& view) {
    if (type == "counted") return Event{id, Counted{view["tokens"].integer()}};
    if (type == "weighed") return Event{id, Weighed{Losses::fromJson(view["result"])}};
    if (type != "glanced") return std::nullopt;
    Glanced glanced{ModelSummary::fromJson(view["model"]), Machine::fromJson(view)};
    for (const JsonView& choice : view["choices"].elements()) glanced.choices.push_back(choice.text());
    return Event{id, std::move(glanced)};
}

/// The events of a conversation and of the endpoint, the routing, and other computers.
std::optional<Event> decodeTalk(int64_t id, const std::string& type, const JsonView& view) {
    if (type == "said") return Event{id, Said{view["content"].textOr(""), view["reasoning"].textOr("")}};
    if (type == "answered")
        return Event{id, Answered{readMessage(view["message"]), RunResult::fromJson(view["result"])}};
    if (type == "listening") return Event{id, Listening{view["url"].text(), view["key"].text()}};
    if (type == "serving") return Event{id, Serving{}};
    if (type == "routed") return Event{id, Routed{Routing::fromJson(view)}};
    if (type == "connected") return Event{id, readConnected(view)};
    if (type == "served") return Event{id, readServed(view)};
    return decodeAdvice(id, type, view);
}

}  // namespace

bool Event::endsRequest() const {
    return std::holds_alternative<Opened>(body) || std::holds_alternative<Inspected>(body) ||
           std::holds_alternative<Saved>(body) || std::holds_alternative<Finished>(body) ||
           std::holds_alternative<Verified>(body) || std::holds_alternative<Failed>(body) ||
           std::holds_alternative<Stopped>(body) || std::holds_alternative<Listed>(body) ||
           std::holds_alternative<Checked>(body) || std::holds_alternative<Answered>(body) ||
           std::holds_alternative<Glanced>(body) || std::holds_alternative<Counted>(body) ||
           std::holds_alternative<Weighed>(body) || std::holds_alternative<Connected>(body);
}

std::string encode(const Request& request) {
    return encodeMessage(request, requestTypes.at(request.body.index()));
}

std::string encode(const Event& event) {
    return encodeMessage(event, eventTypes.at(event.body.index()));
}

Request decodeRequest(std::string_view line) {
    const Json json = parseJson(line, "The request");
    const JsonView view(json, "The request");
    checkVersion(view);
    const int64_t id = view["id"].integerOr(0);
    const std::string type = view["type"].text();
    if (type == "open")
        return {id, Open{ModelReference::fromJson(view["model"]), settingsOfRequest(view),
                         view["refresh"].flagOr(false)}};
    if (type == "connect")
        return {id, Connect{ModelReference::fromJson(view["model"]), settingsOfRequest(view)}};
    if (type == "run") return {id, Run{readJob(view)}};
    if (type == "verify") return {id, Verify{readJob(view)}};
    if (type == "weigh") return {id, Weigh{readJob(view)}};
    if (type == "glance")
        return {id, Glance{ModelReference::fromJson(view["model"]), view["list_choices"].flagOr(false)}};
    if (type == "count")
        return {id, Count{ModelReference::fromJson(view["model"]), Workload::fromJson(view["workload"])}};
    if (type == "ask") return {id, readAsk(view)};
    if (type == "serve") return {id, readServe(view)};
    if (type == "inspect")
        return {id, Inspect{ModelReference::fromJson(view["model"]), view["tensor"].text()}};
    if (type == "save") return {id, readSave(view)};
    if (type == "replan") return {id, Replan{settingsOfRequest(view), planFromJson(view["plan"])}};
    if (type == "stop") return {id, Stop{}};
    if (type == "browse") return {id, Browse{view["path"].textOr("")}};
    if (type == "check_gpus") return {id, CheckGpus{view["full"].flagOr(false)}};
    view["type"].expect(
        "open, connect, run, verify, ask, serve, inspect, save, browse, check_gpus, glance, count, weigh, "
        "replan or "
        "stop");
}

int64_t requestIdOf(std::string_view line) {
    try {
        const Json json = parseJson(line, "");
        return JsonView(json, "")["id"].integerOr(0);
    } catch (const InputError&) {
        return 0;
    }
}

std::optional<Event> decodeEvent(std::string_view line) {
    // Stray output need not end with a newline, so an event may start in the middle of a line.
    const size_t start = line.find(R"({"protocol":)");
    if (start == std::string_view::npos) return std::nullopt;
    const Json json = parseJson(line.substr(start), "The engine's message");
    const JsonView view(json, "The engine's message");
    checkVersion(view);
    const int64_t id = view["id"].integer();
    const std::string type = view["type"].text();
    if (type == "hello") return Event{id, Hello{Machine::fromJson(view), view["release"].text()}};
    if (type == "working") return Event{id, readWorking(view)};
    if (type == "warning") return Event{id, Warning{view["message"].text()}};
    if (type == "samples") return Event{id, CallRecords{readCallRecords(view["samples"])}};
    if (type == "traced")
        return Event{id, Traced{{readSpans(view["spans"]), readMemoryPoints(view["memory"])}}};
    if (type == "shapes") return Event{id, Shapes{readCallShapes(view["calls"])}};
    if (type == "replanned") return Event{id, Replanned{planFromJson(view["plan"])}};
    if (type == "inspected") return Event{id, Inspected{TensorStatistics::fromJson(view["result"])}};
    if (type == "text") return Event{id, Text{view["text"].text()}};
    if (type == "opened") return Event{id, readOpened(view)};
    if (type == "saved") return Event{id, Saved{view["bytes"].integer()}};
    if (type == "finished") return Event{id, Finished{RunResult::fromJson(view["result"])}};
    if (type == "verified") return Event{id, Verified{Verdict::fromJson(view["result"])}};
    if (type == "failed") return Event{id, readFailed(view)};
    if (type == "found") return Event{id, Found{CheckFinding::fromJson(view["result"])}};
    if (type == "checked") return Event{id, Checked{view["passed"].flag()}};
    if (type == "listed") return Event{id, Listed{FolderListing::fromJson(view["result"])}};
    if (type == "stopped") return Event{id, Stopped{}};
    return decodeTalk(id, type, view);
}

}  // namespace layerlane::protocol
