#include "core/checkpoint/folder/companion_files.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <set>

#include "core/base/error.h"
#include "core/base/json_view.h"
#include "core/base/strings.h"
#include "core/checkpoint/limits.h"

namespace layerlane {
namespace {

constexpr const char* moreTemplatesFolder = "additional_chat_templates/";
constexpr const char* generationCode = "custom_generate/generate.py";
constexpr const char* sentenceModules = "modules.json";
/// Each costs a request for a model on the Hub.
constexpr size_t mostNamedFiles = 512;

constexpr std::array tokenizerCompanions{model_file::tokenizer,
                                         "tokenizer_config.json",
                                         "special_tokens_map.json",
                                         "added_tokens.json",
                                         "vocab.json",
                                         "vocab.txt",
                                         "merges.txt",
                                         "tokenizer.model",
                                         "spiece.model",
                                         "sentencepiece.model",
                                         "spm.model",
                                         "sentencepiece.bpe.model",
                                         "source.spm",
                                         "target.spm",
                                         "bpe.codes",
                                         "tekken.json",
                                         "tiktoken.model",
                                         "normalizer.json",
                                         "chat_template.jinja",
                                         "chat_template.json"};

constexpr std::array modelCompanions{model_file::generationConfig, "preprocessor_config.json",
                                     "processor_config.json",      "video_preprocessor_config.json",
                                     "hf_quant_config.json",       "quantize_config.json",
                                     "quant_config.json",          sentenceModules,
                                     "sentence_bert_config.json",  "config_sentence_transformers.json"};

bool isPythonName(std::string_view text) {
    return !text.empty() &&
           std::ranges::all_of(text, [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; });
}

/// The files of the modules that Python code imports from its own folder.
std::vector<std::string> filesImportedBy(const std::string& code) {
    std::vector<std::string> files;
    for (std::string line : split(code, '\n')) {
        std::ranges::replace_if(
            line, [](char c) { return std::string_view("\t\r,()").find(c) != std::string_view::npos; }, ' ');
        std::vector<std::string> words = split(line, ' ');
        std::erase(words, "");
        if (words.size() < 4 || words[0] != "from" || !words[1].starts_with('.') || words[2] != "import")
            continue;
        // Either "from .module import names" or "from . import modules".
        for (const std::string& module : words[1] == "." ? std::vector(words.begin() + 3, words.end())
                                                         : std::vector{words[1].substr(1)}) {
            std::vector<std::string> parts = split(module, '.');
            if (std::ranges::all_of(parts, &isPythonName)) files.push_back(join(parts, "/") + ".py");
        }
    }
    return files;
}

/// The file names that a tokenizer's code has in quotes, which is how it declares its vocabulary.
std::vector<std::string> filesQuotedIn(std::string code) {
    std::ranges::replace(code, '\'', '"');
    std::vector<std::string> names = split(code, '"');
    std::erase_if(names, [](std::string name) {
        if (isWeightsName(name) || name.find("config.json") != std::string::npos) return true;
        std::ranges::replace(name, '-', '_');
        const std::vector<std::string> parts = split(name, '.');
        return parts.size() < 2 || !std::ranges::all_of(parts, &isPythonName);
    });
    return names;
}

class CompanionFinder {
public:
    CompanionFinder(const ModelFolder& folder, Companions& found) : folder_(folder), found_(found) {}

    void addTokenizer() {
        for (const char* name : tokenizerCompanions) addSettings(name);
        // transformers writes further templates only beside a first one.
        if (found_.texts.contains("chat_template.jinja")) addFolder(moreTemplatesFolder);
    }

    void addModel() {
        if (!folder_.config().is_null()) {
            found_.texts[model_file::config] = readTextFile(folder_.configFile());
            addCodeNamedBy(folder_.config(), false);
        }
        for (const char* name : modelCompanions) addSettings(name);
        addCode(generationCode, false);
        const auto modules = found_.texts.find(sentenceModules);
        if (modules == found_.texts.end()) return;
        const Json list = parseJson(modules->second, sentenceModules, DuplicateKeys::LastWins);
        for (const JsonView& module : JsonView(list, utf8(folder_.folder() / sentenceModules)).elements()) {
            const std::string path = module["path"].textOr("");
            if (path.empty() || path == ".") continue;
            if (!staysInsideFolder(path)) module["path"].expect("a folder inside the model's");
            if (isNew(path + "/")) addFolder(path + "/");
        }
    }

private:
    bool isNew(const std::string& name) {
        if (sought_.size() > mostNamedFiles)
            throw InputError(concat(utf8(folder_.folder()), " names more than ", mostNamedFiles,
                                    " files of code and settings. Copy the folder instead."));
        return sought_.insert(name).second;
    }

    /// Null if it is absent, or has been opened before.
    std::shared_ptr<const InputFile> open(const std::string& name) {
        const std::string stored = folder_.nameOf(name);
        return isNew(name) && folder_.files().has(stored, false) ? folder_.files().require(stored) : nullptr;
    }

    void addSettings(const std::string& name) {
        const auto file = open(name);
        if (!file) return;
        const bool isFreeText = name.ends_with(".jinja") || name.ends_with(".txt");
        if (!isFreeText)
            refuseStandIn(file->readString(0, std::min<int64_t>(file->size(), 256)), file->path());
        if (!isFreeText && !name.ends_with(".json")) {
            found_.copies[name] = file;
            return;
        }
        const std::string& text = found_.texts[name] = readTextFile(*file);
        if (name.ends_with("_config.json") && text.find("auto_map") != std::string::npos)
            addCodeNamedBy(readConfigJson(*file), name.starts_with("tokenizer"));
    }

    void addCodeNamedBy(const Json& settings, bool isTokenizers) {
        // A tokenizer has a list of two classes, and once had that list in place of the whole map.
        for (const Json& classes : settings.value("auto_map", Json())) {
            for (const Json& entry : classes) {
                // "owner/name--module.Class" is fetched from that repository, wherever the model is.
                const std::string module =
                    entry.is_string() ? split(entry.get<std::string>() + ".", '.').front() : "";
                if (isPythonName(module)) addCode(module + ".py", isTokenizers);
            }
        }
    }

    void addCode(const std::string& name, bool isTokenizers) {
        const auto file = open(name);
        if (!file) return;
        if (file->size() > checkpoint_limit::configBytes)
            refuseExcess(*file, checkpoint_limit::configBytes, "bytes");
        found_.copies[name] = file;
        const std::string code = file->readString(0, file->size());
        for (const std::string& module : filesImportedBy(code))
            addCode(subfolderOf(name) + module, isTokenizers);
        if (!isTokenizers) return;
        for (const std::string& quoted : filesQuotedIn(code)) {
            if (quoted.ends_with(".py") || std::ranges::count(tokenizerCompanions, quoted) > 0) continue;
            if (auto vocabulary = open(quoted)) found_.copies[quoted] = std::move(vocabulary);
        }
    }

    void addFolder(const std::string& subfolder) {
        for (const std::string& stored : folder_.files().list(folder_.nameOf(subfolder))) {
            const std::string name = stored.substr(folder_.nameOf("").size());
            if (!staysInsideFolder(name)) continue;
            if (auto file = open(name)) found_.copies[name] = std::move(file);
        }
    }

    const ModelFolder& folder_;
    Companions& found_;
    std::set<std::string> sought_;
};

}  // namespace

Companions Companions::of(const ModelFolder& folder) {
    Companions found;
    CompanionFinder finder(folder, found);
    finder.addTokenizer();
    finder.addModel();
    return found;
}

void Companions::takeTokenizerOf(const ModelFolder& folder) {
    const auto isTokenizers = [](const auto& entry) {
        return entry.first.starts_with(moreTemplatesFolder) ||
               std::ranges::count(tokenizerCompanions, entry.first) > 0;
    };
    std::erase_if(texts, isTokenizers);
    std::erase_if(copies, isTokenizers);
    CompanionFinder(folder, *this).addTokenizer();
}

std::vector<std::string> filesInForce(const std::filesystem::path& folder) {
    LocalFiles files(folder);
    std::vector<std::string> names = files.list("");
    std::erase_if(names, [](const std::string& name) {
        return name != model_file::config && !isAdapterName(name) && !isGraphName(name) &&
               std::ranges::count(tokenizerCompanions, name) + std::ranges::count(modelCompanions, name) == 0;
    });
    std::ranges::move(files.list(moreTemplatesFolder), std::back_inserter(names));
    if (files.has(generationCode, true)) names.emplace_back(generationCode);
    return names;
}

}  // namespace layerlane
