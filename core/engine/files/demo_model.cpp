#include "core/engine/files/demo_model.h"

#include <ATen/ATen.h>
#include <ATen/CPUGeneratorImpl.h>

#include <cmath>

#include "core/base/strings.h"
#include "core/checkpoint/folder/model_folder.h"
#include "core/checkpoint/formats/safetensors.h"
#include "core/dispatch/sources/tensor_files.h"
#include "core/models/families.h"
#include "core/nn/dtypes.h"
#include "core/nn/outline_of.h"

namespace layerlane {
namespace {

constexpr int64_t demoVocabulary = 4096;
/// A token for each byte and one for the space let any prompt be spelled. The rest are made-up words.
constexpr int64_t spellingTokens = 257;
constexpr uint64_t demoSeed = 1;

Json demoConfig() {
    return {{"model_type", "llama"},    {"dtype", "float32"},        {"vocab_size", demoVocabulary},
            {"hidden_size", 384},       {"intermediate_size", 1024}, {"num_hidden_layers", 12},
            {"num_attention_heads", 6}, {"num_key_value_heads", 2},  {"max_position_embeddings", 2048}};
}

Json demoTokenizer() {
    constexpr std::string_view digits = "0123456789ABCDEF";
    constexpr std::string_view consonants = "bdfgklmnprstv";
    constexpr std::string_view vowels = "aeiou";
    Json vocabulary = Json::object();
    const auto add = [&](const std::string& token) { appendMember(vocabulary, token, vocabulary.size()); };
    for (size_t byte = 0; byte < 256; ++byte) add(concat("<0x", digits[byte / 16], digits[byte % 16], ">"));
    add("▁");
    const size_t syllables = consonants.size() * vowels.size();
    const auto syllable = [&](size_t n) {
        return concat(consonants[n / vowels.size()], vowels[n % vowels.size()]);
    };
    for (size_t word = 0; word < demoVocabulary - spellingTokens; ++word) {
        add(concat("▁", syllable(word / syllables), syllable(word % syllables)));
    }
    const auto replace = [](const char* from, const char* to) {
        return Json{{"type", "Replace"}, {"pattern", {{"String", from}}}, {"content", to}};
    };
    return {
        {"normalizer", replace(" ", "▁")},
        {"model", {{"type", "BPE"}, {"byte_fallback", true}, {"vocab", std::move(vocabulary)}}},
        {"decoder", {{"type", "Sequence"}, {"decoders", {replace("▁", " "), {{"type", "ByteFallback"}}}}}}};
}

at::Tensor demoWeight(const OutlineTensor& tensor, const at::Generator& generator) {
    if (tensor.shape.size() == 1) return at::ones(tensor.shape);
    // Each product keeps its input's variance. The embedding outweighs them, so that no word repeats for
    // ever.
    const bool isEmbedding = tensor.name == "model.embed_tokens.weight";
    const double bound = isEmbedding ? 8 : std::sqrt(3 / static_cast<double>(tensor.shape.back()));
    at::Tensor weight = at::empty(tensor.shape).uniform_(-bound, bound, generator);
    // So that it babbles in words rather than in stray bytes.
    if (tensor.name == "lm_head.weight") weight.slice(0, 0, spellingTokens).zero_();
    return weight;
}

}  // namespace

void writeDemoConfig(const std::filesystem::path& folder) {
    writeTextFile(folder / model_file::config, dumpJson(demoConfig()));
    writeTextFile(folder / model_file::tokenizer, dumpJson(demoTokenizer()));
}

void writeDemoWeights(const std::filesystem::path& folder, const Progress& progress) {
    const Json config = demoConfig();
    const Outline outline = outlineOf(*buildModel(JsonView(config, "demo"), {}));
    const at::Generator generator = at::detail::createCPUGenerator(demoSeed);
    int64_t done = 0;
    std::vector<TensorToWrite> tensors;
    for (const OutlineModule& module : outline.modules()) {
        for (const OutlineTensor& tensor : module.tensors) {
            tensors.push_back({tensor.name, toDType(at::kFloat), tensor.shape, [&](AtomicFile& file) {
                                   progress.report("Generating random weights", done,
                                                   outline[rootModule].bytes);
                                   writeTensor(file, demoWeight(tensor, generator));
                                   done += tensor.bytes;
                               }});
        }
    }
    writeSafetensors(folder / model_file::weights, tensors);
}

}  // namespace layerlane
