#include "app/cli/destinations.h"

#include "core/base/platform/file.h"
#include "core/base/strings.h"

namespace layerlane::cli {
namespace {

/// Empty unless the job was given a project.
std::filesystem::path projectRead(const Options& options) {
    return Project::isProjectName(options.model) ? pathFromUtf8(options.model) : std::filesystem::path();
}

/// All but the project, which -o may add to.
JobFiles filesRead(const Options& options, const Project& project, const OpenModel& model) {
    JobFiles files;
    const auto add = [&](const std::optional<std::string>& path, const char* role) {
        if (path && isFile(pathFromUtf8(*path))) files.add(pathFromUtf8(*path), role);
    };
    add(options.inputsFile, "the file of inputs");
    add(options.promptFile, "the prompt");
    add(options.deviceMap, "the device map");
    add(options.machine, "the machine's description");
    for (const std::string& sample : project.workload.files) add(sample, "one of the samples");
    for (const std::filesystem::path& folder : {model.folder(), model.tokenizerFolder()}) {
        if (!folder.empty()) files.addModelFolder(folder);
    }
    if (const AdapterChoice& adapter = project.model.adapter; adapter.kind == AdapterChoice::Kind::Path)
        files.addModelFolder(pathFromUtf8(adapter.location));
    return files;
}

}  // namespace

void checkDestinations(const Options& options, const Project& project, const OpenModel& model) {
    JobFiles files = filesRead(options, project, model);
    const auto reserve = [&](const std::string& name, const char* role) {
        const std::filesystem::path path = pathFromUtf8(name);
        if (model.ownsFile(path)) files.add(path, JobFiles::modelRole);
        files.requireUnused(path);
        const AtomicFile probe(path);
        files.add(path, role);
    };
    if (options.projectFile) {
        reserve(*options.projectFile, "where the project goes");
        projectUpdateOf(options).existingFor(project);
    }
    if (const std::filesystem::path read = projectRead(options); !read.empty())
        files.add(read, "the project");
    if (options.outputsFile) {
        reserve(*options.outputsFile, "where the outputs go");
        checkReplaceable(options, *options.outputsFile, OutputKind::Tensors);
    }
    if (options.traceFile) {
        reserve(*options.traceFile, "where the trace goes");
        checkReplaceable(options, *options.traceFile, OutputKind::Trace);
    }
}

void checkReplaceable(const Options& options, const std::string& path, OutputKind kind) {
    if (!options.force) requireReplaceable(pathFromUtf8(path), kind);
}

ProjectUpdate projectUpdateOf(const Options& options) {
    return {pathFromUtf8(options.projectFile.value_or("")), projectRead(options),
            options.force ? ProjectUpdate::Otherwise::Replace : ProjectUpdate::Otherwise::Refuse};
}

}  // namespace layerlane::cli
