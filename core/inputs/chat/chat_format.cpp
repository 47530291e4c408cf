#include "core/inputs/chat/chat_format.h"

#include "core/base/error.h"
#include "core/base/platform/file.h"
#include "core/base/platform/system.h"
#include "core/base/strings.h"
#include "core/inputs/chat/jinja/template.h"
#include "core/inputs/chat/template_values.h"
#include "core/inputs/text/gguf_special_tokens.h"
#include "core/inputs/text/gguf_text_rules.h"
#include "core/inputs/text/unicode.h"

namespace layerlane {
namespace {

/// A setting is either the default template, or a list of templates by name.
std::optional<std::string> templateNamed(const JsonView& setting, const std::string& name) {
    if (!setting.json().is_array()) return name == "default" ? std::optional(setting.text()) : std::nullopt;
    for (const JsonView& entry : setting.elements()) {
        if (entry["name"].text() == name) return entry["template"].text();
    }
    return std::nullopt;
}

}  // namespace

ChatFormat::ChatFormat(std::string_view source, std::string origin,
                       std::map<std::string, std::string> tokensByRole)
    : template_(std::make_shared<const jinja::Template>(source, origin)),
      origin_(std::move(origin)),
      takesReasoningEffort_(source.find("reasoning_effort") != std::string_view::npos),
      tokensByRole_(std::move(tokensByRole)) {}

std::optional<ChatFormat> ChatFormat::fromFolder(const std::filesystem::path& folder) {
    return fromFiles(TokenizerFiles(folder));
}

std::optional<ChatFormat> ChatFormat::fromFiles(TokenizerFiles files) {
    if (const std::optional<std::string> source = files.text("chat_template.jinja")) {
        ChatFormat format(*source, utf8(files.pathOf("chat_template.jinja")), files.specialTokensByRole());
        format.sourceForTools_ = files.text("additional_chat_templates/tool_use.jinja");
        return format;
    }
    // Vision-language models may keep theirs with their processor's files.
    const char* name = files.config()["chat_template"] ? "tokenizer_config.json" : "chat_template.json";
    const JsonView setting = files.json(name)["chat_template"];
    if (!setting) return std::nullopt;
    const std::optional<std::string> source = templateNamed(setting, "default");
    if (!source) setting.fail("has no template named 'default'. Put the one to use in chat_template.jinja.");
    ChatFormat format(*source, utf8(files.pathOf(name)), files.specialTokensByRole());
    format.sourceForTools_ = templateNamed(setting, "tool_use");
    return format;
}

std::optional<ChatFormat> ChatFormat::fromGguf(const GgufVocabulary& vocabulary) {
    const JsonView setting = vocabulary["tokenizer.chat_template"];
    if (!setting.exists()) return std::nullopt;
    if (!setting) setting.fail("is too long to be a chat template. Download the file again.");
    if (!isValidUtf8(setting.text())) setting.fail("is not valid UTF-8. Download the file again.");
    const GgufSpecialTokens special(vocabulary);
    ChatFormat format(setting.text(), vocabulary.source, special.textsByRole());
    if (const JsonView forTools = vocabulary["tokenizer.chat_template.tool_use"])
        format.sourceForTools_ = forTools.text();
    // Templates in GGUFs often leave the BOS to the tokenizer.
    if (GgufTextRules::of(vocabulary).addsBos) format.firstToken_ = special.idOfRole("bos_token");
    return format;
}

std::string ChatFormat::render(const std::vector<ChatMessage>& messages, const ChatOptions& options) const {
    if (messages.empty()) throw InputError("A chat needs at least one message.");
    ChatOptions fixed = options;
    if (!fixed.time) fixed.time = localTime();
    if (fixed.tools.empty()) return renderBy(*template_, messages, fixed);
    if (sourceForTools_) return renderBy(jinja::Template(*sourceForTools_, origin_), messages, fixed);
    std::string text = renderBy(*template_, messages, fixed);
    if (text == renderWithoutTools(messages, fixed))
        throw InputError(
            "The model's chat template has no place for 'tools', so the model would never see them. Leave "
            "them out, or use a model that was trained to call tools.");
    return text;
}

std::optional<std::string> ChatFormat::renderWithoutTools(const std::vector<ChatMessage>& messages,
                                                          ChatOptions options) const {
    options.tools = nullptr;
    try {
        return renderBy(*template_, messages, options);
    } catch (const InputError&) {
        return std::nullopt;
    }
}

std::string ChatFormat::renderBy(const jinja::Template& layout, const std::vector<ChatMessage>& messages,
                                 const ChatOptions& options) const {
    const auto setVariables = [&](jinja::Context& context) {
        for (const auto& [role, token] : tokensByRole_) {
            if (!token.empty()) context.set(role, jinja::Value::string(token));
        }
        context.set("documents", {});
        for (const auto& variable : options.variables.items())
            context.set(variable.key(), valueForTemplate(variable.value()));
        context.set("messages", messagesForTemplate(messages));
        context.set("add_generation_prompt", jinja::Value::boolean(options.addGenerationPrompt));
        context.set("tools", options.tools.empty() ? jinja::Value() : valueForTemplate(options.tools));
    };
    return layout.render(setVariables, options.time.value_or(std::tm{}));
}

std::vector<int64_t> ChatFormat::encode(const Tokenizer& tokenizer, const std::vector<ChatMessage>& messages,
                                        const ChatOptions& options) const {
    return encodeRendered(tokenizer, render(messages, options));
}

std::vector<int64_t> ChatFormat::encodeRendered(const Tokenizer& tokenizer, const std::string& text) const {
    std::vector<int64_t> ids = tokenizer.encode(text, AddSpecialTokens::No);
    if (firstToken_ && (ids.empty() || ids.front() != *firstToken_)) ids.insert(ids.begin(), *firstToken_);
    return ids;
}

std::string ChatFormat::textAfterAnswer() const {
    const std::string answer = "The answer of the assistant.";
    const auto after = [&](const std::vector<ChatMessage>& messages) {
        const std::string text = render(messages, {false});
        const size_t at = text.rfind(answer);
        return at == std::string::npos ? "" : std::string(trimmed(text.substr(at + answer.size())));
    };
    try {
        const ChatMessage question{"user", "A question."};
        const std::string last = after({question, {"assistant", answer}});
        // GLM closes no turn, and so ends its answer by opening the user's next.
        return last.empty() ? after({question, {"assistant", answer}, question}) : last;
    } catch (const InputError&) {
        return "";
    }
}

std::vector<int64_t> ChatFormat::endOfTurnTokens(const Tokenizer& tokenizer) const {
    std::vector<int64_t> ids;
    if (const auto id = tokenizer.idOfRole("eos_token", {})) ids.push_back(*id);
    // Only a token in brackets counts, such as <|im_end|>. A word or a line break would end answers early.
    const std::string after = textAfterAnswer();
    if (!after.starts_with('<') && !after.starts_with('[')) return ids;
    const size_t end = after.find(after.front() == '<' ? '>' : ']');
    if (end == std::string::npos) return ids;
    if (const auto id = tokenizer.idOf(after.substr(0, end + 1))) ids.push_back(*id);
    return ids;
}

}  // namespace layerlane
