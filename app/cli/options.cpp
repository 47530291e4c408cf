#include "app/cli/options.h"

#include <CLI/CLI.hpp>

#include <type_traits>

#include "app/cli/number_flags.h"
#include "core/base/error.h"
#include "core/base/platform/text_stream.h"
#include "core/base/strings.h"
#include "core/plan/exchange/export_plan.h"
#include "core/plan/planners/planner.h"

namespace layerlane::cli {
namespace {

void addThreads(CLI::App& command, Options& options) {
    command
        .add_option("--threads", options.threads,
                    "CPU threads (default: one for each core that other programs leave free)")
        ->type_name("N")
        ->transform(numberBetween(1, 4096));
}

CLI::App& addModelCommand(CLI::App& app, Options& options, const std::string& name,
                          const std::string& summary) {
    CLI::App& command = *app.add_subcommand(name, summary);
    command
        .add_option(
            "MODEL", options.model,
            "A model's folder, config.json, checkpoint or .pt2 file, a Hub id, a .layerlane project, or demo")
        ->type_name("")
        ->required();
    command.add_flag("--json", options.json, "Print the result as JSON");
    command.add_flag("--refresh", options.refresh,
                     "Ask the Hub for the newest commit of a model that is cached");
    return command;
}

void addAdapterOption(CLI::App& command, Options& options) {
    command
        .add_option("--adapter", options.adapter,
                    "A LoRA adapter to apply, or none (default: the one in the model's folder)")
        ->type_name("FOLDER|ID|none");
}

void addComputeOptions(CLI::App& command, Options& options) {
    addAdapterOption(command, options);
    command.add_option("--dtype", options.dtype, "The type to compute in (default: the model's own)")
        ->check(CLI::IsMember({"float32", "bfloat16", "float16"}));
    addThreads(command, options);
}

/// CLI11 would set an optional flag to false when it is not given.
void addSwitch(CLI::App& command, const char* names, std::optional<bool>& value, const char* meaning) {
    command.add_flag_function(names, [&value](int64_t count) { value = count > 0; }, meaning);
}

void addCacheOptions(CLI::App& command, Options& options) {
    command
        .add_option("--cache-as", options.cacheAs, "Keep the KV cache as int8, or in the model's own type")
        ->type_name("int8|model");
    addSwitch(command, "--cache-in-ram,!--no-cache-in-ram", options.cacheInRam,
              "Keep the KV cache of the GPUs' layers in RAM, and attend there (default: as planned)");
    command.add_option("--chunk", options.chunk, "Tokens of a prompt to read at a time (default: 512)")
        ->type_name("N")
        ->transform(numberBetween(1, RunShape::mostTokens));
}

void addSpeedupOptions(CLI::App& command, Options& options) {
    command
        .add_option("--pack", options.pack,
                    "Keep bf16 in 12 bits, without loss: where it pays, nowhere, or on all lanes, with a "
                    "copy for the disk")
        ->check(CLI::IsMember(std::vector<std::string>(packChoiceNames.begin(), packChoiceNames.end())));
    command
        .add_option("--draft", options.draft,
                    "Guess tokens and check them in one pass: from the text, 4-bit stand-ins, the "
                    "checkpoint's head or a smaller model")
        ->type_name("auto|off|lookup|self|head|MODEL");
    addSwitch(command, "--expert-cache,!--no-expert-cache", options.cachesExperts,
              "Keep the latest experts in a lane's spare budget (default: on)");
}

void addHostOptions(CLI::App& command, Options& options) {
    CLI::Option* host =
        command
            .add_option(
                "--host", options.hosts,
                "Add a computer's lanes over SSH, perhaps with its own copy of the model; may be repeated")
            ->type_name("NAME[=PATH]")
            ->allow_extra_args(false);
    command
        .add_option("--host-program", options.hostProgram, "Their layerlane-cli, if it is not on their PATH")
        ->type_name("PATH")
        ->needs(host);
    command
        .add_flag("--direct-links", options.hasDirectLinks,
                  "Send activations and weights to them past SSH, not encrypted: for a trusted network only")
        ->needs(host);
}

void addPlacementOptions(CLI::App& command, Options& options) {
    addComputeOptions(command, options);
    CLI::Option* map = command
                           .add_option("--device-map", options.deviceMap,
                                       "Place the model by this device map: JSON or a Python dict")
                           ->type_name("FILE.json");
    command
        .add_option("--strategy", options.strategy,
                    "Plan anew: fastest (the default), as accelerate's planner would, or for llama.cpp")
        ->check(CLI::IsMember(std::vector<std::string>(strategyNames.begin(), strategyNames.end())))
        ->excludes(map);
    command
        .add_flag("--for-accelerate", options.forAccelerate,
                  "Plan anew, keeping to what accelerate can run as it stands")
        ->excludes(map);
    command
        .add_option("--machine", options.machine,
                    "Plan for a described machine, or for parts such as \"2x RTX 3090 with 64 GB\"")
        ->type_name("FILE|PRESET");
    addHostOptions(command, options);
    command
        .add_option("--runs-on", options.runsOn,
                    "Where CPU- and disk-lane modules compute: cpu, or a GPU's number")
        ->type_name("DEVICE");
    command
        .add_option("--prompt-on", options.promptOn,
                    "Compute CPU- and disk-lane modules on the CPU, but stream them to this GPU for a prompt")
        ->type_name("GPU")
        ->excludes("--runs-on");
    addSpeedupOptions(command, options);
    command
        .add_option("--store-as", options.storeAs,
                    "Keep weights as bf16, fp16, fp8, int8, q8_0, q6_k, q5_k or q4_k: all, or some, as in "
                    "disk=q4_k,lm_head=q6_k")
        ->type_name("LIST");
    addCacheOptions(command, options);
    command
        .add_option("--disk-reads", options.diskReads,
                    "direct goes past the page cache; buffered suits a model that fits in it")
        ->check(CLI::IsMember({"direct", "buffered"}));
    command
        .add_option("--max-memory", options.maxMemory,
                    "Budgets, such as 0=8GiB,cpu=16GiB,attic/cpu=32GiB, or a max_memory dict")
        ->type_name("LIST");
    command
        .add_option("--simulate-gpus", options.simulateGpus,
                    "Use simulated GPUs of these sizes, such as 8GiB,8GiB")
        ->type_name("LIST");
    command.add_option("--batch", options.batch, "Sequences at once (default: 1)")
        ->type_name("N")
        ->transform(numberBetween(1, RunShape::largestBatch));
    command
        .add_option("--max-new-tokens", options.maxNewTokens,
                    "Tokens to generate; 0 is one forward pass (default: 32)")
        ->type_name("N")
        ->transform(numberBetween(0, RunShape::mostTokens));
}

void addChatFlag(CLI::App& command, Options& options) {
    addSwitch(command, "--chat,!--no-chat", options.chat,
              "Put the prompt into the model's chat template, as a user's message");
}

/// Gives --prompt, which --prompt-file stands in for.
CLI::Option* addPromptOptions(CLI::App& command, Options& options) {
    CLI::Option* prompt = command.add_option("--prompt", options.prompt, "The text to give the model");
    command
        .add_option("--prompt-file", options.promptFile, "A file that holds that text; - is standard input")
        ->type_name("FILE")
        ->excludes(prompt);
    return prompt;
}

void addFuseFlag(CLI::App& command, Options& options) {
    addSwitch(command, "--fuse,!--no-fuse", options.fuse,
              "Join the products that share an input, and skip an encoder's padding");
}

void addExactFlag(CLI::App& command, Options& options) {
    command.add_flag("--exact", options.exact,
                     "Multiply GGUF's types and MXFP4 in float32, without rounding inputs to 8 bits; slower");
}

void addForceFlag(CLI::App& command, Options& options) {
    command.add_flag("--force", options.force,
                     "Let an output replace a file of another kind, unless the job reads it");
}

void addInputOptions(CLI::App& command, Options& options) {
    addPlacementOptions(command, options);
    CLI::Option* prompt = addPromptOptions(command, options);
    CLI::Option* ids = command.add_option("--input-ids", options.inputIds, "Token ids, such as 1,2,3")
                           ->type_name("LIST")
                           ->excludes(prompt);
    CLI::Option* file = command
                            .add_option("--inputs", options.inputsFile,
                                        "Tensors under transformers' names, such as input_ids, or a graph's")
                            ->type_name("FILE.safetensors")
                            ->excludes(prompt, ids, "--batch");
    CLI::Option* image =
        command.add_option("--image", options.images, "A picture to classify; may be repeated")
            ->type_name("FILE")
            ->allow_extra_args(false)
            ->excludes(prompt, ids, file);
    command.add_option("--audio", options.sounds, "A sound to transcribe; may be repeated")
        ->type_name("FILE")
        ->allow_extra_args(false)
        ->excludes(prompt, ids, file, image);
    command.get_option("--prompt-file")->excludes(ids, file, image, "--audio");
    addChatFlag(command, options);
    addFuseFlag(command, options);
    addExactFlag(command, options);
}

void addPlanningOptions(CLI::App& command, Options& options) {
    addPlacementOptions(command, options);
    command
        .add_option("--context", options.context,
                    "Tokens to leave room for, prompt and generated together, such as 32k (default: 512)")
        ->type_name("N")
        ->transform(numberBetween(1, RunShape::mostTokens));
    command
        .add_option("--inputs", options.inputsFile, "Plan an exported graph for the sizes of these tensors")
        ->type_name("FILE.safetensors")
        ->excludes("--batch", "--context");
}

void addRepeatAndSamplingOptions(CLI::App& command, Options& options) {
    const auto add = [&]<typename Number>(const char* flag, std::optional<Number>& value, Number least,
                                          Number most, const char* meaning) {
        CLI::Option* option = command.add_option(flag, value, meaning)->type_name("N");
        if constexpr (std::is_integral_v<Number>) {
            option->transform(numberBetween(least, most));
        } else {
            option->check(fractionBetween(least, most));
        }
    };
    add("--warm-ups", options.warmUps, int64_t{0}, Workload::mostRepeats,
        "Runs that come first and are not measured (default: 0)");
    add("--repeats", options.repeats, int64_t{1}, Workload::mostRepeats,
        "Runs that are measured (default: 1)");
    add("--temperature", options.temperature, 0.0, Sampling::hottest,
        "Sample at this temperature; 0, the default, is greedy");
    add("--top-k", options.topK, int64_t{0}, JsonView::noLimit, "Sample among so many tokens (default: all)");
    add("--top-p", options.topP, 0.0, 1.0, "Sample among the tokens that make up this share (default: 1)");
    add("--min-p", options.minP, 0.0, 1.0,
        "Sample among the tokens that are at least this share as likely as the likeliest (default: 0)");
    add("--seed", options.seed, int64_t{0}, JsonView::noLimit, "For sampling (default: 0)");
}

void removeOptions(CLI::App& command, std::initializer_list<const char*> flags) {
    for (const char* flag : flags) command.remove_option(command.get_option(flag));
}

/// It has a run's flags for placing and sampling, with the defaults of a conversation.
CLI::App& addConversationCommand(CLI::App& app, Options& options, const std::string& name,
                                 const std::string& summary) {
    CLI::App& command = addModelCommand(app, options, name, summary);
    addPlanningOptions(command, options);
    addFuseFlag(command, options);
    addExactFlag(command, options);
    addRepeatAndSamplingOptions(command, options);
    removeOptions(command, {"--inputs", "--batch", "--warm-ups", "--repeats"});
    const auto describe = [&](const char* flag, const char* meaning) {
        return command.get_option(flag)->description(meaning);
    };
    describe("--context", "Tokens in a whole conversation, such as 32k (default: 4096, or the project's)");
    describe("--max-new-tokens", "The most tokens in one answer (default: as many as fit)")
        ->check(numberBetween(1, RunShape::mostTokens));
    describe("--temperature", "Sample at this temperature; 0 is greedy (default: the model's own)");
    describe("--top-k", "Sample among so many tokens; 0 is all (default: the model's own)");
    describe("--top-p", "Sample among the tokens that make up this share (default: the model's own)");
    describe("--min-p", "Leave out tokens below this share of the likeliest (default: the model's own)");
    describe("--seed", "For sampling (default: a new one for each answer)");
    return command;
}

void addConversationCommands(CLI::App& app, Options& options) {
    CLI::App& chat = addConversationCommand(app, options, "chat", "Talk with the model in the terminal");
    chat.get_option("--json")->description("Print each answer as a line of JSON");
    chat.add_option("--system", options.system, "The system prompt");
    addSwitch(chat, "--think,!--no-think", options.think,
              "Whether the model reasons before it answers, if its chat template has that switch");

    CLI::App& api = addConversationCommand(app, options, "api", "Serve the model as OpenAI's API does");
    api.footer("The key is LAYERLANE_API_KEY, or else one is made up and shown.");
    api.get_option("--json")->description("Print the address and the key as a line of JSON");
    api.add_option("--port", options.port, "The port to listen on; 0 takes any that is free (default: 8080)")
        ->type_name("N")
        ->transform(numberBetween(0, 65535));
    api.add_option("--listen", options.listen,
                   "The IP address to listen on; 0.0.0.0 is all (default: 127.0.0.1, for this computer only)")
        ->type_name("ADDRESS");
    api.add_option("--allow-host", options.allowedHosts,
                   "Another name that clients reach it by; may be repeated")
        ->type_name("NAME")
        ->allow_extra_args(false);
    api.add_option("--allow-origin", options.allowedOrigins,
                   "A web page that may use it, such as http://localhost:3000; may be repeated")
        ->type_name("ORIGIN")
        ->allow_extra_args(false);
}

void addSaveCommand(CLI::App& app, Options& options) {
    CLI::App& save =
        addModelCommand(app, options, "save", "Write a model as a folder that transformers loads");
    save.add_option("-o,--output", options.saveFolder, "The folder to write")
        ->type_name("FOLDER")
        ->required();
    save.add_option("--format", options.saveFormat, "The weights' format (default: safetensors)")
        ->check(CLI::IsMember({"safetensors", "torch"}));
    save.add_option("--max-shard-size", options.maxShardSize, "The largest file (default: 5GB)")
        ->type_name("SIZE");
    save.add_flag("--merge-adapter", options.mergesAdapter,
                  "Add the adapter into the weights, rather than keep it beside them");
    addComputeOptions(save, options);
    save.get_option("--dtype")->description(
        "The type to save floating-point weights in (default: as they are)");
    // So that a run's command line serves for saving too.
    addSwitch(save, "--fuse", options.fuse, "Has no effect: what is saved always has the original layout");
    const std::string unaffected = "Checked, but what is saved does not depend on where the model is placed";
    save.add_option("--device-map", options.deviceMap, unaffected)->type_name("FILE.json");
    save.add_option("--max-memory", options.maxMemory, unaffected)->type_name("LIST");
    save.add_option("--simulate-gpus", options.simulateGpus, unaffected)->type_name("LIST");
}

/// These two choose the places and the precisions themselves.
void addAdviceCommands(CLI::App& app, Options& options) {
    CLI::App& advise =
        addModelCommand(app, options, "advise", "Say what fits and how fast it is, by precision and context");
    CLI::App& quality = addModelCommand(app, options, "quality",
                                        "Measure what each matrix loses at each precision, and choose a mix");
    for (CLI::App* command : {&advise, &quality}) {
        addPlanningOptions(*command, options);
        removeOptions(*command, {"--inputs", "--device-map", "--strategy", "--for-accelerate", "--runs-on",
                                 "--prompt-on", "--store-as", "--cache-as", "--cache-in-ram"});
    }
    advise.get_option("--context")->description("Advise on this context alone, such as 32k");
    quality.add_option("--input-ids", options.inputIds, "Token ids, such as 1,2,3")
        ->type_name("LIST")
        ->excludes(addPromptOptions(quality, options), "--prompt-file");
    addChatFlag(quality, options);
    CLI::Option* fit = quality.add_flag("--least-loss", options.fitsLeastLoss,
                                        "Choose the mix that fits in fast memory with the least loss");
    quality.add_option("--size", options.mixSize, "Choose the mix that loses least within this size")
        ->type_name("SIZE")
        ->excludes(fit);
    quality.add_option("-o,--output", options.projectFile, "Save the losses and the mix in a project")
        ->type_name("FILE.layerlane");
    addForceFlag(quality, options);
}

void addCheckCommand(CLI::App& app, Options& options) {
    CLI::App& check =
        *app.add_subcommand("check-gpu", "Prove that models run rightly on this machine's GPUs");
    check.add_flag("--full", options.fullCheck,
                   "Also time a large model, which takes minutes and up to 16 GB of disk");
    check.add_flag("--json", options.json, "Print the result as JSON");
    check
        .add_option("--simulate-gpus", options.simulateGpus,
                    "Rehearse on simulated GPUs of these sizes, such as 1GiB,1GiB")
        ->type_name("LIST");
    // How the check starts its child processes. The empty group keeps it out of the help.
    check.add_option("--part", options.checkPart)->group("");
}

void addCommands(CLI::App& app, Options& options) {
    addComputeOptions(addModelCommand(app, options, "inspect", "Show a model's modules and sizes"), options);

    CLI::App& plan = addModelCommand(app, options, "plan", "Place a model on lanes, and say whether it fits");
    addPlanningOptions(plan, options);
    addFuseFlag(plan, options);
    plan.add_option("-o,--output", options.projectFile, "Save the plan in a project, beside any others")
        ->type_name("FILE.layerlane");
    addForceFlag(plan, options);

    CLI::App& exporting = addModelCommand(app, options, "export", "Write a plan for another tool");
    addPlanningOptions(exporting, options);
    exporting.add_option("--to", options.planFormat, "The tool or the format")
        ->check(CLI::IsMember(std::vector<std::string>(planFormatNames.begin(), planFormatNames.end())))
        ->required();

    CLI::App& run = addModelCommand(app, options, "run", "Run the model, and measure each layer");
    addInputOptions(run, options);
    addRepeatAndSamplingOptions(run, options);
    run.add_option("--outputs", options.outputsFile,
                   "Save the logits of every position, or all of a graph's outputs")
        ->type_name("FILE.safetensors");
    run.add_option("--trace", options.traceFile, "Save a trace that Perfetto opens")->type_name("FILE.json");
    run.add_option("-o,--output", options.projectFile,
                   "Save the plan and its result in a project, whose predictions that refines")
        ->type_name("FILE.layerlane");
    addForceFlag(run, options);
    run.add_flag("--no-profile", options.noProfile, "Measure the run as a whole, and not each module")
        ->excludes("--trace");

    addInputOptions(addModelCommand(app, options, "verify", "Compare a plan's outputs with a plain CPU run"),
                    options);

    addAdviceCommands(app, options);
    addConversationCommands(app, options);
    addSaveCommand(app, options);
    app.add_subcommand("list", "List the models in the Hub cache")
        ->add_flag("--json", options.json, "Print the result as JSON");

    CLI::App& tokenize = addModelCommand(app, options, "tokenize", "Turn text into token ids");
    addPromptOptions(tokenize, options);
    addChatFlag(tokenize, options);
    addAdapterOption(tokenize, options);

    CLI::App& calibrate =
        addModelCommand(app, options, "calibrate",
                        "Measure this machine's speed anew, and that of the disk that holds MODEL");
    calibrate.get_option("MODEL")->required(false);
    addThreads(calibrate, options);
    addCheckCommand(app, options);

    addThreads(*app.add_subcommand("serve", "Be the window's engine, over standard input and output"),
               options);
    CLI::App& lend =
        *app.add_subcommand("lend", "Lend this computer's lanes to the engine whose --host starts this");
    addThreads(lend, options);
    lend.add_flag("--direct", options.hasDirectLinks, "Wait for a direct link");
}

}  // namespace

std::optional<Options> parseOptions(int argc, char** argv) {
    Options options;
    CLI::App app("Plan, run and profile a model across GPU, CPU and disk.", "layerlane-cli");
    app.set_version_flag("--version", "layerlane-cli " LAYERLANE_VERSION);
    app.require_subcommand(1);
    addCommands(app, options);
    try {
        app.parse(argc, argv);
    } catch (const CLI::Success& request) {
        app.exit(request);
        return std::nullopt;
    } catch (const CLI::ParseError& error) {
        if (!app.get_subcommands().empty()) {
            throw InputError(concat(error.what(), ". See 'layerlane-cli ",
                                    app.get_subcommands().front()->get_name(), " --help'."));
        }
        std::vector<std::string> commands;
        for (const CLI::App* command : app.get_subcommands({})) commands.push_back(command->get_name());
        throw InputError(concat(argc > 1 ? inQuotes(argv[1]) + " is not a command" : "No command is given",
                                ". Use one of ", join(commands, ", "), ", or see 'layerlane-cli --help'."));
    }
    options.command = app.get_subcommands().front()->get_name();
    if (options.promptFile) options.prompt = readPromptFile(*options.promptFile);
    if (options.command == "tokenize" && !options.prompt)
        throw InputError("--prompt or --prompt-file is required. See 'layerlane-cli tokenize --help'.");
    return options;
}

}  // namespace layerlane::cli
