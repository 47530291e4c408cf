#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "core/base/chat_message.h"
#include "core/checkpoint/folder/save_options.h"
#include "core/checkpoint/model_reference.h"
#include "core/plan/fused_outline.h"
#include "core/plan/machine/machine.h"
#include "core/plan/model/model_summary.h"
#include "core/plan/model/workload.h"
#include "core/plan/plan.h"
#include "core/plan/quality/losses.h"
#include "core/report/profile/call_record.h"
#include "core/report/profile/check_finding.h"
#include "core/report/profile/run_result.h"
#include "core/report/profile/tensor_statistics.h"
#include "core/report/profile/trace.h"
#include "core/report/profile/verdict.h"
#include "core/report/protocol/folder_listing.h"

// What the window and the engine say to each other, one JSON object a line; docs/protocol.md describes it.
namespace layerlane::protocol {

constexpr int version = 1;

struct Open {
    ModelReference model;
    /// Opening may calibrate the computer, which keeps within these budgets.
    MachineSettings machine;
    /// Whether to take the newest commit of whatever comes from the Hub, in place of the cached one.
    bool refreshes = false;
};

/// Starts an engine on each of the machine's hosts that the user has entered, and ends those on any others.
struct Connect {
    ModelReference model;
    MachineSettings machine;
};

/// Reads a model's outline, and neither measures nor downloads anything. The open model is closed.
struct Glance {
    ModelReference model;
    /// Whether to list the GGUFs beside it too.
    bool listsChoices = false;
};

/// Counts the tokens of a workload's longest sample, without downloading any weights.
struct Count {
    ModelReference model;
    Workload workload;
};

/// Carries everything that the job needs, so that a fresh engine can take it up.
struct Job {
    ModelReference model;
    MachineSettings machine;
    Plan plan;
    Workload workload;
    bool fused = false;
    /// Whether each module is measured. If false, only the run as a whole is.
    bool profiles = true;
};

struct Run : Job {};
struct Verify : Job {};
/// Measures what each matrix loses at each precision. The job's plan does not count.
struct Weigh : Job {};

/// One turn of a conversation. Of the workload, only the context, the chunk and the speed-ups count.
struct Ask : Job {
    /// The whole conversation so far.
    std::vector<ChatMessage> messages;
    /// Nothing for the model's own settings, with a new seed.
    std::optional<Sampling> sampling;
    /// Nothing for as many as the context has room for.
    std::optional<int64_t> maxNewTokens;
};

/// Serves the plan as the endpoint, on the loopback address of the engine's computer, until it is stopped.
struct Serve : Job {
    static constexpr int highestPort = 65535;

    /// 0 takes any that is free.
    int port = 0;
    /// If it is empty, the engine takes LAYERLANE_API_KEY, or else makes one up.
    std::string key;
};

struct Inspect {
    ModelReference model;
    std::string tensor;
};

struct Save {
    ModelReference model;
    SaveOptions options;
};

/// Runs the GPU check. The open model is closed first, to free the cards.
struct CheckGpus {
    bool full = false;
};

/// Changes the plan of a Run, Ask or Serve in progress, from its next step on. The request's id must be that
/// one's.
struct Replan {
    MachineSettings machine;
    Plan plan;
};

/// Ends the request under way, and those waiting.
struct Stop {};

/// Lists a folder on the engine's computer. It is answered at once, even during another request.
struct Browse {
    /// Empty for the engine's working folder.
    std::string path;
};

struct Request {
    /// Chosen by the sender and repeated in every event that answers it.
    int64_t id = 0;
    std::variant<Open, Run, Verify, Inspect, Save, Replan, Stop, Browse, CheckGpus, Ask, Serve, Glance, Count,
                 Weigh, Connect>
        body;
};

struct Hello {
    Machine machine;
    std::string release = LAYERLANE_VERSION;
};

struct Working {
    enum class Unit : uint8_t { Bytes, Steps, Tokens };

    std::string stage;
    int64_t done = 0;
    /// 0 if it is not known.
    int64_t total = 0;
    Unit unit = Unit::Bytes;
};

struct Warning {
    std::string message;
};

struct CallRecords {
    std::vector<CallRecord> records;
};

struct Traced {
    TracePiece piece;
};

struct Shapes {
    std::vector<CallShapes> calls;
};

/// The experts that the run has chosen so far.
struct Routed {
    Routing routing;
};

/// The run has switched to `plan`, and all later measurements belong to that.
struct Replanned {
    Plan plan;
};

struct Text {
    std::string text;
};

struct Found {
    CheckFinding finding;
};

/// The next piece of an answer, or of the reasoning before it.
struct Said {
    std::string content;
    std::string reasoning;
};

/// The endpoint accepts connections.
struct Listening {
    std::string url;
    std::string key;
};

/// The endpoint has begun a client's request, which the next measurements belong to.
struct Serving {};

/// A client's request is over. One that was refused has had no Serving.
struct Served {
    /// Nothing if it was refused, or failed, or its client left. `problem` then says which.
    std::optional<RunResult> result;
    std::string problem;
};

// Each request but Replan and Stop ends with exactly one of the following.

struct Opened {
    ModelSummary model;
    /// With its rates, and those of the model's disk.
    Machine machine;
    /// Which file holds each tensor. A key is a position among all the outline's tensors, and its file holds
    /// the tensors from there up to the next key.
    std::map<int64_t, std::string> shards;
    /// Whether the first run must fetch the weights.
    bool awaitsDownload = false;
    /// What fusing would make of it; nothing if it cannot be fused.
    std::optional<FusedOutline> fused;
    /// Whether it can run, and has a chat template to hold a conversation with.
    bool converses = false;
    /// How its own files ask for tokens to be chosen, if it converses.
    Sampling ownSampling;
};

struct Connected {
    /// With the lanes and the link of each host that has answered.
    Machine machine;
    /// What went wrong with each of the others.
    std::vector<std::string> problems;
};

struct Glanced {
    ModelSummary model;
    /// With whatever rates are known already.
    Machine machine;
    /// What to open for each of those GGUFs.
    std::vector<std::string> choices;
};

struct Counted {
    /// More than the model's limit if the sample is so far past it that it is not worth counting.
    int64_t tokens = 0;
};

struct Weighed {
    Losses losses;
};

struct Saved {
    int64_t bytes = 0;
};

struct Inspected {
    TensorStatistics statistics;
};

struct Finished {
    RunResult result;
};

struct Answered {
    ChatMessage message;
    RunResult result;
};

struct Verified {
    Verdict verdict;
};

struct Failed {
    std::string message;
    bool badInput = false;
    /// Whether the engine can do no more, and is about to end.
    bool endsEngine = false;
    /// For a turn that was refused as too long for the context, its length in tokens; otherwise 0.
    int64_t promptTokens = 0;
    /// For a repository of several GGUFs that was opened as a whole, the one to open in its place.
    std::string suggestion;
};

struct Checked {
    bool passed = false;
};

struct Stopped {};

struct Listed {
    FolderListing listing;
};

struct Event {
    int64_t id = 0;
    std::variant<Hello, Working, Warning, CallRecords, Traced, Shapes, Replanned, Text, Opened, Inspected,
                 Saved, Finished, Verified, Failed, Stopped, Listed, Found, Checked, Said, Answered,
                 Listening, Serving, Served, Routed, Glanced, Counted, Weighed, Connected>
        body;

    bool endsRequest() const;
};

/// One line, with its newline.
std::string encode(const Request& request);
std::string encode(const Event& event);

/// Throws InputError on anything but a request of this version.
Request decodeRequest(std::string_view line);
/// The id of a line that decodeRequest() refuses, if one can be made out; otherwise 0.
int64_t requestIdOf(std::string_view line);

/// Nothing for a line that holds no event of a known type: a login banner, say. Throws InputError on an
/// event that is damaged or of another version.
std::optional<Event> decodeEvent(std::string_view line);

}  // namespace layerlane::protocol
