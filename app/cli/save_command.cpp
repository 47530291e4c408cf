#include "app/cli/commands.h"
#include "app/cli/interruption.h"
#include "app/cli/job.h"
#include "app/cli/terminal.h"
#include "core/base/strings.h"
#include "core/base/units.h"
#include "core/plan/exchange/device_map.h"

namespace layerlane::cli {
namespace {

/// Ctrl+C stops the save tidily.
SavedModel saveUntilInterrupted(const OpenModel& model, const SaveOptions& save) {
    const Interruption interruption;
    const ProgressLine line;
    Progress progress = line.progress();
    progress.stop = interruption.progress().stop;
    return model.save(save, progress);
}

SaveOptions saveOptionsOf(const Options& options) {
    SaveOptions save{.folder = pathFromUtf8(options.saveFolder),
                     .format = options.saveFormat == "torch" ? SaveOptions::Format::Torch
                                                             : SaveOptions::Format::Safetensors,
                     .dtype = options.dtype.value_or(""),
                     .mergesAdapter = options.mergesAdapter};
    try {
        if (options.maxShardSize) save.maxShardBytes = parseSize(*options.maxShardSize);
    } catch (const InputError& error) {
        throw InputError(concat("--max-shard-size: ", error.what()));
    }
    return save;
}

}  // namespace

int saveCommand(const Options& options) {
    const SaveOptions save = saveOptionsOf(options);
    const Job job(options);
    if (options.deviceMap)
        readDeviceMap(readTextFile(pathFromUtf8(*options.deviceMap)), *options.deviceMap,
                      job.model().outline());
    const SavedModel saved = saveUntilInterrupted(job.model(), save);
    if (options.json) {
        printJson({{"folder", options.saveFolder},
                   {"files", saved.files},
                   {"bytes", saved.bytes},
                   {"dropped", saved.droppedNames},
                   {"set_aside", saved.setAside}});
        return exitDone;
    }
    print(concat("Saved ", formatBytes(saved.bytes), " of weights in ", options.saveFolder, ": ",
                 join(saved.files, ", "), "\n"));
    if (!saved.droppedNames.empty())
        print(concat("Tied, and so left out: ", join(saved.droppedNames, ", "), "\n"));
    return exitDone;
}

}  // namespace layerlane::cli
