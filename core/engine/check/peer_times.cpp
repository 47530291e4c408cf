#include "core/engine/check/peer_times.h"

#include "core/base/platform/child_process.h"
#include "core/base/platform/system.h"
#include "core/base/resources.h"
#include "core/base/strings.h"

namespace layerlane::check {

std::optional<PeerTimes> timePeers(const Check& check, const Subject& subject, const Json& isInRam) {
    const std::optional<std::string> python = environmentVariable(peerPythonVariable);
    if (!python) return std::nullopt;
    const Json settings = {{"config", subject.config},
                           {"device", check.isSimulated() ? "cpu" : "cuda:0"},
                           {"is_in_ram", isInRam},
                           {"prompt_tokens", subject.promptTokens},
                           {"new_tokens", subject.newTokens}};
    // Isolated, so that it imports nothing from the folder that the check was started in.
    ChildProcess child(pathFromUtf8(*python),
                       {"-I", "-c", std::string(resource("layerlane_peer.py")), dumpJson(settings)});
    const Progress progress = check.progress();
    std::string lastLine;
    // The check itself is ended after two minutes of silence.
    constexpr std::chrono::seconds patience(100);
    const ChildProcess::Ending ending = child.follow(
        [&](std::string_view line) {
            lastLine = line;
            progress.report("", 0, 0);
        },
        patience);
    if (ending.kind != ChildProcess::Ending::Kind::Exited || ending.code != 0)
        throw Error(concat(*python, " did not finish timing transformers and accelerate. ",
                           trimmed(ending.lastErrors)));
    const Json times = parseJson(lastLine, *python);
    const JsonView view(times, *python);
    return PeerTimes{view["resident"].number(), view["streamed"].number()};
}

}  // namespace layerlane::check
