#include "tests/fuzz/targets.h"

#include "core/base/encoding_layout.h"
#include "core/base/platform/json_file.h"
#include "core/base/strings.h"
#include "core/base/typed_numbers.h"
#include "core/checkpoint/adapter/adapter_config.h"
#include "core/checkpoint/adapter/base_config.h"
#include "core/checkpoint/embedding_recipe.h"
#include "core/checkpoint/folder/model_folder.h"
#include "core/checkpoint/formats/gguf.h"
#include "core/checkpoint/formats/gguf_tokenizer_keys.h"
#include "core/checkpoint/formats/safetensors.h"
#include "core/checkpoint/formats/torch_file.h"
#include "core/checkpoint/formats/zip.h"
#include "core/checkpoint/gguf/gguf_config.h"
#include "core/checkpoint/gguf/gguf_model.h"
#include "core/checkpoint/hub/hub_cache.h"
#include "core/checkpoint/hub/hub_client.h"
#include "core/checkpoint/hub_address.h"
#include "core/checkpoint/quantisation/quantiser_files.h"
#include "core/checkpoint/quantisation/stored_planes.h"
#include "core/checkpoint/stored_names.h"
#include "core/generation/continuation.h"
#include "core/graph/archive.h"
#include "core/graph/graph_model.h"
#include "core/graph/input_sizes.h"
#include "core/graph/program_reader.h"
#include "core/graph/size_guards.h"
#include "core/inputs/chat/chat_format.h"
#include "core/inputs/text/gguf_special_tokens.h"
#include "core/inputs/text/unicode.h"
#include "core/inputs/tokenizer_source.h"
#include "core/plan/cost/fit.h"
#include "core/plan/exchange/device_map.h"
#include "core/plan/exchange/transformers_names.h"
#include "core/plan/inferred/inferred_model.h"
#include "core/plan/machine/gpu_presets.h"
#include "core/plan/machine/machine.h"
#include "core/plan/machine/machine_description.h"
#include "tests/core/toy_outline.h"
#include "tests/fuzz/conversation_targets.h"
#include "tests/support/memory_files.h"

namespace layerlane::test {
namespace {

/// Parts the files of a folder, each of which is a line with its name and then its bytes.
constexpr std::string_view fileSeparator = "\n--next file--\n";

void require(bool holds, const char* property) {
    if (!holds) throw std::logic_error(property);
}

/// Tensors lie within their files and can be read there, in any pieces alike.
void checkTensors(const TensorIndex& tensors) {
    int64_t allowance = 1 << 16;
    for (const auto& [name, tensor] : tensors) {
        require(
            tensor.offset >= 0 && tensor.bytes >= 0 && tensor.offset <= tensor.file->size() - tensor.bytes,
            "A tensor lies outside its file.");
        require(tensor.dtype.bits == 0 || tensorBytes(tensor.dtype, tensor.shape) == tensor.bytes,
                "A tensor's size is not its shape's.");
        const int64_t length = std::min({tensor.bytes, allowance, int64_t{4096}});
        allowance -= length;
        if (length == 0) continue;
        const int64_t start = tensor.offset + tensor.bytes - length;
        require(tensor.file->readString(start, length) ==
                    tensor.file->readString(start, length / 3) +
                        tensor.file->readString(start + length / 3, length - length / 3),
                "A tensor reads differently in pieces.");
    }
}

/// Each tensor is in the tree once, and the tree's size is theirs.
void checkCheckpoint(const Checkpoint& checkpoint, const Json& config) {
    checkTensors(checkpoint.tensors);
    const ModelSummary model = inferModel(checkpoint, config);
    size_t stored = 0;
    int64_t bytes = 0;
    for (const OutlineModule& module : model.outline.modules()) {
        for (const OutlineTensor& tensor : module.tensors) {
            stored += checkpoint.tensors.count(tensor.name);
            bytes += tensor.storage == tensor.name ? tensor.bytes : 0;
        }
    }
    require(stored == checkpoint.tensors.size(), "The tree loses or repeats a tensor.");
    require(bytes == model.outline[rootModule].bytes, "The tree's size is not its tensors'.");
    require(model.positionLimit > 0 && !model.outline.layers().empty(), "The model cannot be planned.");
}

template <TorchFile (*Read)(const std::shared_ptr<const InputFile>&)>
void parseTorchFile(std::string_view bytes) {
    TorchFile file = Read(std::make_shared<const MemoryFile>("input", bytes));
    checkCheckpoint({.tensors = withoutWrappers(std::move(file.tensors))}, {});
}

void parseSafetensors(std::string_view bytes) {
    const std::shared_ptr<const InputFile> file = std::make_shared<const MemoryFile>("input", bytes);
    checkCheckpoint({.tensors = withoutWrappers(readSafetensors(file))}, {});
}

void parseGguf(std::string_view bytes) {
    const GgufFile gguf = readGguf(std::make_shared<const MemoryFile>("input", bytes));
    checkCheckpoint(
        {.format = Checkpoint::Format::Gguf, .tensors = gguf.tensors, .config = gguf.metadata.config()}, {});
    gguf.metadata.forEachNumber("tokenizer.ggml.token_type", [](double) {});
    try {
        const GgufModel model(gguf.metadata, gguf.tensors);
        checkTensors(model.tensors);
        // The pieces of each tensor make up just that tensor.
        std::map<std::string, int64_t> bytesOfPieces;
        for (const auto& [name, piece] : model.tensors) {
            // A few are made from keys, or by joining two tensors, and so are no piece of one.
            const std::string& stored = model.storedNames.at(name);
            if (gguf.tensors.contains(stored) && !name.ends_with(".index_qk_proj.weight"))
                bytesOfPieces[stored] += piece.bytes;
            require(!piece.encoding || piece.shape.size() == 2, "Only a matrix has an encoding.");
            require(!piece.encoding ||
                        EncodingLayout(piece.encoding, piece.shape[0], piece.shape[1]).values.bytes ==
                            piece.bytes,
                    "A matrix's size is not its encoding's.");
        }
        for (const auto& [name, total] : bytesOfPieces)
            require(total == gguf.tensors.at(name).bytes, "A tensor's pieces are not the whole of it.");
    } catch (const InputError&) {
        return;  // It can be planned all the same.
    }
}

/// The calls run each node once and in order, and the tree can be planned.
void checkGraph(Graph graph, const Json& notes) {
    const GraphModel model(std::move(graph), JsonView(notes, "notes"), "");
    checkTensors(model.tensors());
    size_t next = 0;
    const std::function<void(const GraphCall&)> follow = [&](const GraphCall& call) {
        for (const GraphCall::Step& step : call.steps) {
            if (step.isCall) follow(model.modules.calls.at(step.index));
            require(step.isCall || step.index == next++, "A node runs out of turn.");
        }
    };
    follow(model.modules.calls.front());
    require(next == model.modules.graph.nodes.size(), "A node never runs.");
    const Layout layout(model.summary.outline, {{"", Placement::cpu()}});
    require(Fit(layout, Machine(), {.batch = 3}).lanes().at(Lane::cpu()).working >= 0,
            "A run takes less than nothing.");
    auto shapes = exampleShapes(model.modules.graph, 3);
    firstBrokenGuard(model.modules.graph, shapes);
    bindInputSizes(model.modules.graph, shapes, "The sample");
    // A decoder's guards speak of its cache too.
    for (const ValueId cached : model.modules.graph.cached) {
        std::vector<int64_t>& shape = shapes.emplace_back();
        for (const SizeExpression& size : model.modules.graph.values[cached].sizes)
            shape.push_back(shape.empty() ? 3 : model.modules.graph.exampleSize(size));
    }
    requireGuardsHold(model.modules.graph, shapes, "The sample");
}

void parseGraphArchive(std::string_view bytes) {
    GraphArchive archive = GraphArchive::read(std::make_shared<const MemoryFile>("input", bytes));
    checkTensors(archive.state);
    if (archive.graph) checkGraph(std::move(*archive.graph), archive.notes);
}

/// An archive's model.json alone, whose length may then change.
void parseGraph(std::string_view bytes) {
    const Json program = parseJson(bytes, "input");
    const bool isDecoder = bytes.find("logits_to_keep") != std::string_view::npos;
    checkGraph(readProgram(JsonView(program, "input"), "input"),
               {{"task", isDecoder ? "text-generation" : ""}});
}

std::shared_ptr<MemoryFiles> filesOfInput(std::string_view bytes) {
    auto files = std::make_shared<MemoryFiles>();
    while (!bytes.empty()) {
        const std::string_view file = bytes.substr(0, bytes.find(fileSeparator));
        const std::string_view name = file.substr(0, file.find('\n'));
        files->contents[std::string(name)] = file.substr(std::min(file.size(), name.size() + 1));
        bytes.remove_prefix(std::min(bytes.size(), file.size() + fileSeparator.size()));
    }
    return files;
}

void parseFolder(std::string_view bytes) {
    const auto files = filesOfInput(bytes);
    const ModelFolder folder(files, "");
    const ModelFolder::Weights weights = folder.findWeights();
    if (weights.name.empty()) throw InputError(weights.whyNone);
    checkCheckpoint(Checkpoint::read(*files, weights.name), folder.config());
}

/// The files of ModelOpt and of sentence-transformers.
void parseSideFiles(std::string_view bytes) {
    const auto files = filesOfInput(bytes);
    const auto read = [&](const std::string& name) {
        require(staysInsideFolder(name), "A step's file lies outside the folder.");
        const auto file = files->contents.find(name);
        return file == files->contents.end() ? Json() : parseJson(file->second, name);
    };
    Json config = Json::object();
    addQuantiserFiles(config, read);
    require(read(modelOptFile).is_null() || config.empty() || files->contents.size() > 1 ||
                quantisationMethodOf(config["quantization_config"]).starts_with("ModelOpt"),
            "ModelOpt's file is put down to another method.");
    require(EmbeddingRecipe::read(read).value_or(EmbeddingRecipe()).longestInput >= 0,
            "A limit is negative.");
}

/// What is gathered is just as large as the kernels take it to be.
void checkPlanes(const TensorLocation& matrix) {
    const EncodingLayout layout(matrix.encoding, matrix.shape.at(0), matrix.shape.at(1));
    require(decodesBits(matrix.encoding) && canEncode(matrix.encoding, matrix.shape[0], matrix.shape[1]),
            "A matrix has no decoder.");
    require(matrix.bytes == layout.values.bytes && std::ranges::equal(*matrix.sidePlanes, layout.sides, {},
                                                                      &TensorLocation::bytes, &Plane::bytes),
            "A plane has another size than its layout's.");
    checkTensors(*matrix.gatheredFrom);
}

/// A folder with a quantised model, whose layers have the sizes of those in tests/fixtures/quantised.
void parseQuantised(std::string_view bytes) {
    const auto files = filesOfInput(bytes);
    const auto read = [&](const std::string& name) {
        const auto file = files->contents.find(name);
        return file == files->contents.end() ? Json() : parseJson(file->second, name);
    };
    Json config = read(model_file::config);
    addQuantiserFiles(config, read);
    const auto quantisation = QuantisationConfig::read(JsonView(config, "input"));
    const StoredNames names{.experts = StoredNames::Experts::JoinedAndSavedWhole};
    TensorIndex tensors = names.atRunTime(readSafetensors(files->require(model_file::weights)));
    checkTensors(tensors);
    for (const LinearLayer& layer : {LinearLayer{{"model.layers.0.mlp.experts.1.down_proj"}, 64, 32},
                                     LinearLayer{{"model.layers.0.self_attn.q_proj"}, 32, 32},
                                     LinearLayer{{"model.layers.0.self_attn.o_proj"}, 32, 32},
                                     LinearLayer{{"model.layers.0.mlp.down_proj"}, 32, 64},
                                     LinearLayer{{"lm_head"}, 32, 32, LinearLayer::Kind::Head}}) {
        if (const Encoding planned = quantisation.encodingOf(layer))
            require(EncodingLayout(planned, layer.outputs, layer.inputs).bytes() > 0,
                    "A matrix has no size.");
        const std::string& path = layer.paths.front();
        if (!holdsPlanes(tensors, path)) continue;
        gatherPlanes(tensors, path, layer, quantisation);
        checkPlanes(tensors.at(path + ".weight"));
    }
}

/// An address on the first line; then an answer's status, its headers, an empty line and a listing.
void parseHubText(std::string_view bytes) {
    const std::vector<std::string> lines = split(bytes, '\n');
    if (const auto address = HubAddress::parse(lines.front())) {
        require(HubAddress::parse(address->text()) == address, "An address changes when it is written.");
        require(staysInsideFolder(address->id) && staysInsideFolder(address->revision) &&
                    (address->file.empty() || staysInsideFolder(address->file)),
                "An address leads out of the cache.");
    }
    HttpResponse response{static_cast<long>(lines.size() > 1 ? parseInteger(lines[1]).value_or(200) : 200)};
    size_t line = 2;
    for (; line < lines.size() && !lines[line].empty(); ++line)
        response.headers[lines[line].substr(0, lines[line].find(':'))] =
            trimmed(lines[line].substr(lines[line].find(':') + 1));
    response.secondsToWait();
    require(response.nextPage().size() <= bytes.size(), "A link is made up.");
    for (const std::string& name :
         HubClient::namesInListing(line + 1 < lines.size() ? lines[line + 1] : "[]"))
        require(staysInsideFolder(name), "A listed file lies outside the repository.");
    const auto facts = HubClient::FileFacts::from(response);
    require((facts.commit + facts.etag).find_first_of("/.") == std::string::npos,
            "A hash leads out of the cache.");
    require(response.extent().first >= 0, "A part starts before its file.");
}

TokenizerFiles tokenizerFilesOf(const std::shared_ptr<MemoryFiles>& files) {
    return {files->folder(), [files](const std::string& name) { return files->open(name); }};
}

/// Whatever a tokenizer makes of text comes back as whole characters, at once or streamed.
void checkTokenizer(const Tokenizer& tokenizer) {
    std::vector<int64_t> ids = tokenizer.encode("<s> Hello  wor\tld's 42 café 你🙂 [MASK]<mask>");
    ids.resize(std::min<size_t>(ids.size(), 64));
    ids.push_back(tokenizer.idOfRole("eos_token", {"</s>", "<|endoftext|>"}).value_or(0));
    require(isValidUtf8(tokenizer.decode(ids, SpecialTokens::Keep)), "Decoding splits a character.");
    TextStream stream(tokenizer, {});
    for (const int64_t id : ids) require(isValidUtf8(stream.push(id)), "A stream splits a character.");
    require(isValidUtf8(stream.finish()), "A stream ends inside a character.");
}

void parseTokenizer(std::string_view bytes) {
    checkTokenizer(Tokenizer::fromFiles(tokenizerFilesOf(filesOfInput(bytes))));
}

void parseGgufTokenizer(std::string_view bytes) {
    const GgufVocabulary vocabulary =
        vocabularyOf(readGguf(std::make_shared<const MemoryFile>("input", bytes)).metadata);
    const GgufSpecialTokens special(vocabulary);
    const auto source = TokenizerSource::inGguf(vocabulary);
    require(source->estimateMemory().held >= 0, "A tokenizer takes less than nothing.");
    const Tokenizer tokenizer = source->load();
    checkTokenizer(tokenizer);
    std::vector<int64_t> ids = source->encodeAsChat(tokenizer, "é 🙂\x7F<tool>");
    ids.insert(ids.end(), special.stops.begin(), special.stops.end());
    for (const int64_t id : ids)
        require(id >= 0 && id < vocabulary.tokens.count, "A token lies outside the vocabulary.");
}

void parseChatTemplate(std::string_view bytes) {
    const auto files = std::make_shared<MemoryFiles>();
    files->contents = {{"chat_template.jinja", std::string(bytes)}};
    const std::optional<ChatFormat> format = ChatFormat::fromFiles(tokenizerFilesOf(files));
    if (!format) throw std::logic_error("A template is overlooked.");
    const std::vector<ChatMessage> messages{{"system", " a\n"}, {"user", "é 🙂"}, {"assistant", "</think>b"}};
    const std::string text = format->render(messages, {.time = std::tm{}});
    require(isValidUtf8(text), "A template splits a character.");
    require(text == format->render(messages, {.time = std::tm{}}), "A rendering changes the next.");
}

/// The first byte chooses among the readers of what people type or paste.
void parseTypedText(std::string_view bytes) {
    const std::string text(bytes.substr(std::min<size_t>(bytes.size(), 1)));
    const std::string shown = printable(text);
    require(isValidUtf8(shown) && printable(shown) == shown, "A control character gets through.");
    if (bytes.starts_with('m')) {
        static const Outline outline = toyOutline();
        const Layout layout(outline, readDeviceMap(text, "input", outline));
        const Layout again(outline, readDeviceMap(dumpJson(toDeviceMap(layout)), "input", outline));
        for (const TensorAlias& tensor : ownNames(outline))
            require(again[tensor.owner].lane == layout[tensor.owner].lane,
                    "A map changes when it is written.");
    } else if (bytes.starts_with('b')) {
        for (const auto& [lane, budget] : MachineSettings::parseBudgets(text))
            require(budget >= 0, "A budget is negative.");
    } else if (bytes.starts_with('s')) {
        require(MachineSettings::parseSimulatedGpus(text).size() <= Lane::mostGpus,
                "There are too many cards.");
    } else if (bytes.starts_with('g')) {
        const std::vector<std::string> cards = gpuPresetsListed(text);
        require(gpuPresetsListed(join(cards, ",")) == cards, "A preset is not known by its own name.");
    } else if (bytes.starts_with('w')) {
        const Json machine = MachineDescription::fromWords(text).toJson();
        require(MachineDescription::fromJson(JsonView(machine, "")).toJson() == machine,
                "A machine changes when it is written.");
    } else {
        require(parseCount(text).value_or(0) >= 0, "A count is negative.");
    }
}

std::vector<std::string> typedTextSeeds(const std::filesystem::path& /*fixtures*/) {
    return {"mINFO map: {'': device(type='cuda', index=0), ‘layers.1’: 'disk',}  # two lanes",
            R"(mOrderedDict([('base_model.model', 'cpu'), ('base_model.model.head', "cuda:1")]))",
            R"(bmax_memory = {0: '8GiB', "cpu": 16_000_000_000})",
            "b0=7.5GB,cpu=16 GiB,attic/0=1GB",
            "s8GiB,1048576",
            "g2x RTX 3090 + NVIDIA A100-SXM4-80GB",
            "wa 4090 and a 3060 with 12 GB, 64 GB of DDR5-6000 RAM, 7950X + 2 TB NVMe",
            "w16 computers, each with 2x RTX 3090, 128 GB, 10 GbE",
            "c1.5k"};
}

/// Whatever a generation config asks for, a sequence keeps to its length.
void parseGenerationConfig(std::string_view bytes) {
    constexpr int64_t vocabulary = 104;
    constexpr int64_t newTokens = 8;
    const Json document = parseJson(bytes, "input");
    const JsonView settings(document, "input");
    const auto config = GenerationConfig::read(settings, settings, {vocabulary, {45}}, Task::Transcribe);
    const Opening opening = config.speech ? config.speech->timedOpening : Opening();
    Continuation sequence(
        config, {45}, nullptr,
        {.prompt = {5}, .source = {5, 6, 7}, .opening = opening, .newTokens = newTokens, .isTimed = true});
    while (!sequence.stopReason()) {
        std::vector<float> scores(vocabulary, 1);
        sequence.constrain(scores);
        sequence.append(std::ranges::max_element(scores) - scores.begin());
        require(std::ssize(sequence.tokens()) <= 1 + newTokens, "A sequence outgrows its limit.");
    }
}

std::string wholeFile(const std::filesystem::path& path) {
    const InputFile file(path);
    return file.readString(0, file.size());
}

std::vector<std::string> smallSamples(const std::filesystem::path& fixtures,
                                      std::initializer_list<const char*> names) {
    std::vector<std::string> samples;
    for (const char* name : names) samples.push_back(wholeFile(fixtures / "checkpoints/small" / name));
    return samples;
}

std::vector<std::string> folderSamples(const std::filesystem::path& parent,
                                       std::initializer_list<const char*> names) {
    std::vector<std::string> seeds;
    for (const char* name : names) {
        const std::filesystem::path folder = parent / name;
        std::set<std::filesystem::path> files;
        for (const auto& entry : std::filesystem::recursive_directory_iterator(folder)) {
            if (entry.is_regular_file()) files.insert(entry.path());
        }
        std::string& seed = seeds.emplace_back();
        for (const auto& file : files)
            seed += concat(utf8(file.lexically_relative(folder).generic_u8string()), "\n", wholeFile(file),
                           fileSeparator);
    }
    return seeds;
}

/// An adapter's config never both adapts and replaces a module, and gives each a rank.
void parseAdapterConfig(std::string_view bytes) {
    const Json json = parseJson(bytes, "input");
    const JsonView view(json, "input");
    const AdapterConfig config(view);
    for (const char* path :
         {"model.layers.1.self_attn.q_proj", "transformer.h.0.attn.c_attn", "lm_head", "score"}) {
        require(!config.targets(path) || !config.replaces(path), "A module is adapted and replaced.");
        require(config.rankOf(path) > 0, "An update has no rank.");
        config.scaleOf(path);
    }
    const Json base = {{"architectures", Json::array({"LlamaForCausalLM"})}};
    BaseChanges::between(JsonView(base, "base"), view, {});
}

std::vector<std::string> adapterConfigSeeds(const std::filesystem::path& fixtures) {
    std::vector<std::string> seeds;
    for (const char* name : {"patterns", "conv1d", "own_head", "classifier"})
        seeds.push_back(readTextFile(fixtures / "adapters" / name / "adapter_config.json"));
    return seeds;
}

std::vector<std::string> folderSeeds(const std::filesystem::path& fixtures) {
    return folderSamples(fixtures / "checkpoints/small",
                         {"sharded", "numbered", "pipeline", "offloaded", "split"});
}

std::vector<std::string> sideFileSeeds(const std::filesystem::path& /*fixtures*/) {
    return {
        concat(modelOptFile, "\n", R"({"quantization":{"quant_algo":"FP8","exclude_modules":["lm_head"]}})"),
        concat("modules.json\n",
               R"([{"type":"a.Transformer"},{"type":"a.Pooling","path":"p"},{"type":"Normalize"}])",
               fileSeparator, "p/config.json\n", R"({"pooling_mode_cls_token":true})", fileSeparator,
               "sentence_bert_config.json\n", R"({"max_seq_length":9,"do_lower_case":false})", fileSeparator,
               "config_sentence_transformers.json\n", R"({"default_prompt_name":"a","prompts":{"a":""}})")};
}

std::vector<std::string> quantisedSeeds(const std::filesystem::path& fixtures) {
    std::vector<std::string> seeds = folderSamples(
        fixtures / "quantised", {"auto_round", "awq", "compressed_act_order", "compressed_fp8",
                                 "compressed_integers", "compressed_nvfp4", "fp4", "gptq_8_bits",
                                 "gptq_v2_dynamic", "modelopt_mixed", "modelopt_nvfp4", "nf4"});
    seeds.push_back(folderSamples(fixtures / "quantised_families", {"gpt_oss_mxfp4"}).front());
    return seeds;
}

std::vector<std::string> graphSeeds(const std::filesystem::path& fixtures) {
    std::vector<std::string> seeds;
    for (const char* name : {"small/softmax.pt2", "small/training.pt2", "regions/model.pt2",
                             "awkward/model.pt2", "granite/model.pt2"}) {
        const ZipReader zip(std::make_shared<const InputFile>(fixtures / "graphs" / name));
        for (const auto& [member, entry] : zip.members()) {
            const FileRange range = zip.locate(entry);
            if (member.ends_with("models/model.json"))
                seeds.push_back(range.file->readString(range.offset, range.bytes));
        }
    }
    return seeds;
}

std::vector<std::string> tokenizerSeeds(const std::filesystem::path& fixtures) {
    const std::filesystem::path folder = fixtures / "tokenizers";
    std::vector<std::string> seeds = folderSamples(
        folder, {"bert_cased_folder", "opt_folder", "roberta_folder", "tekken_folder", "tiktoken_folder"});
    for (const char* name : {"bert.json", "llama3.json", "phi3.json", "t5.json", "unigram_bytes.json"})
        seeds.push_back("tokenizer.json\n" + wholeFile(folder / name));
    return seeds;
}

std::vector<std::string> ggufTokenizerSeeds(const std::filesystem::path& fixtures) {
    std::vector<std::string> seeds;
    for (const char* name : {"byte_pairs.gguf", "scored_pairs.gguf", "character_pairs.gguf"})
        seeds.push_back(wholeFile(fixtures / "tokenizers" / name));
    return seeds;
}

std::vector<std::string> chatTemplateSeeds(const std::filesystem::path& fixtures) {
    std::vector<std::string> seeds;
    for (const Json& row : readJsonFile(fixtures / "chat/constructs.json")) seeds.push_back(row.at(1));
    return seeds;
}

std::vector<std::string> generationConfigSeeds(const std::filesystem::path& fixtures) {
    Json settings = readJsonFile(fixtures / "generation/whisper/generation_config.json");
    std::vector seeds{dumpJson(settings)};
    for (const Json& row : readJsonFile(fixtures / "generation/rules.json"))
        settings.update(row.at("settings"));
    seeds.push_back(dumpJson(settings));
    return seeds;
}

std::vector<std::string> hubSeeds(const std::filesystem::path& /*fixtures*/) {
    const std::string facts = "x-repo-commit: 0123abcd\netag: W/\"f00d\"\n";
    return {"owner/name@refs/pr/1:Q4/model-00001-of-00002.gguf\n200\n" + facts +
                "content-length: 12\nlink: <http://hub/next?cursor=1>; rel=\"next\"\n\n"
                R"([{"type":"file","path":"a/b.bin"},{"type":"directory","path":"a"}])",
            "https://huggingface.co/owner/name/blob/v%2F1/unet?x=1\n206\n" + facts +
                "content-range: bytes 5-9/10\nx-linked-etag: \"abc\"\nx-linked-size: 10\nretry-after: 3",
            "https://hf.co/name/tree/main\n429\n" + facts +
                "ratelimit: \"api\";r=0;t=55\ncontent-range: bytes 0-1/*"};
}

}  // namespace

bool FuzzTarget::accepts(std::string_view bytes) const {
    try {
        parse(bytes);
        return true;
    } catch (const Error&) {
        return false;
    }
}

const std::vector<FuzzTarget>& fuzzTargets() {
    using Path = const std::filesystem::path&;
    static const std::vector<FuzzTarget> targets{
        {"safetensors", &parseSafetensors,
         [](Path fixtures) {
             return smallSamples(fixtures,
                                 {"dtypes.safetensors", "sharded/model-00001-of-00002.safetensors"});
         }},
        {"torch_archive", &parseTorchFile<&readTorchArchive>,
         [](Path fixtures) {
             return smallSamples(fixtures, {"views.pt", "deflated.pt", "dtypes.pt", "protocol5.ckpt"});
         }},
        {"torch_legacy", &parseTorchFile<&readLegacyTorchFile>,
         [](Path fixtures) {
             return smallSamples(fixtures, {"views_legacy.pt", "module_legacy.pth", "protocol4_legacy.ckpt"});
         }},
        {"gguf", &parseGguf,
         [](Path fixtures) {
             std::vector<std::string> seeds = smallSamples(fixtures, {"tiny.gguf"});
             for (const char* name :
                  {"llama_yarn", "qwen3moe", "mixtral_apart", "phi3_long", "gemma3", "qwen3moe_nvfp4",
                   "qwen35", "gemma4_moe", "nemotron_h_moe", "qwen4exp", "deepseek4", "glm5_next"})
                 seeds.push_back(wholeFile(fixtures / "gguf/models" / concat(name, ".gguf")));
             return seeds;
         }},
        {"graph_archive", &parseGraphArchive,
         [](Path fixtures) {
             return std::vector{wholeFile(fixtures / "graphs/small/softmax.pt2"),
                                wholeFile(fixtures / "graphs/weightless/model.pt2")};
         }},
        {"graph", &parseGraph, &graphSeeds},
        {"folder", &parseFolder, &folderSeeds},
        {"side_files", &parseSideFiles, &sideFileSeeds},
        {"quantised", &parseQuantised, &quantisedSeeds},
        {"adapter_config", &parseAdapterConfig, &adapterConfigSeeds},
        {"hub", &parseHubText, &hubSeeds},
        {"tokenizer", &parseTokenizer, &tokenizerSeeds},
        {"gguf_tokenizer", &parseGgufTokenizer, &ggufTokenizerSeeds},
        {"chat_template", &parseChatTemplate, &chatTemplateSeeds},
        {"generation_config", &parseGenerationConfig, &generationConfigSeeds},
        {"typed_text", &parseTypedText, &typedTextSeeds},
        apiRequestTarget(),
        accessTarget(),
        replyTarget(),
    };
    return targets;
}

}  // namespace layerlane::test
