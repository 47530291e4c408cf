#include "core/inputs/chat/chat_format.h"

#include "core/base/error.h"
#include "core/base/platform/file.h"
#include "core/base/platform/system.h"
#include "core/inputs/chat/jinja/template.h"
#include "core/inputs/text/gguf_special_tokens.h"
#include "core/inputs/text/gguf_text_rules.h"
#include "core/inputs/text/unicode.h"

namespace layerlane {
namespace {

/// A list holds templates by name. The others are for tools and documents.
std::string defaultTemplateOf(const JsonView& setting) {
    if (!setting.json().is_array()) return setting.text();
    for (const JsonView& entry : setting.elements()) {
        if (entry["name"].text() == "default") return entry["template"].text();
    }
    setting.fail("has no template named 'default'. Put the one to use in chat_template.jinja.");
}

jinja::Value messagesForTemplate(const std::vector<ChatMessage>& messages) {
    using jinja::Value;
    jinja::Items items;
    for (const ChatMessage& message : messages) {
        if (!isValidUtf8(message.role) || !isValidUtf8(message.content))
            throw InputError("A message is not valid UTF-8. Convert it to UTF-8 first.");
        items.push_back(Value::dictionary({{Value::string("role"), Value::string(message.role)},
                                           {Value::string("content"), Value::string(message.content)}}));
    }
    return Value::list(std::move(items));
}

}  // namespace

ChatFormat::ChatFormat(std::string_view source, std::string origin,
                       std::map<std::string, std::string> tokensByRole)
    : template_(std::make_shared<const jinja::Template>(source, std::move(origin))),
      tokensByRole_(std::move(tokensByRole)) {}

std::optional<ChatFormat> ChatFormat::fromFolder(const std::filesystem::path& folder) {
    return fromFiles(TokenizerFiles(folder));
}

std::optional<ChatFormat> ChatFormat::fromFiles(TokenizerFiles files) {
    if (const std::optional<std::string> source = files.text("chat_template.jinja"))
        return ChatFormat(*source, utf8(files.pathOf("chat_template.jinja")), files.specialTokensByRole());
    if (const JsonView setting = files.config()["chat_template"])
        return ChatFormat(defaultTemplateOf(setting), utf8(files.pathOf("tokenizer_config.json")),
                          files.specialTokensByRole());
    return std::nullopt;
}

std::optional<ChatFormat> ChatFormat::fromGguf(const GgufVocabulary& vocabulary) {
    const JsonView setting = vocabulary["tokenizer.chat_template"];
    if (!setting.exists()) return std::nullopt;
    if (!setting) setting.fail("is too long to be a chat template. Download the file again.");
    if (!isValidUtf8(setting.text())) setting.fail("is not valid UTF-8. Download the file again.");
    const GgufSpecialTokens special(vocabulary);
    ChatFormat format(setting.text(), vocabulary.source, special.textsByRole());
    // Templates in GGUFs often leave the BOS to the tokenizer.
    if (GgufTextRules::of(vocabulary).addsBos) format.firstToken_ = special.idOfRole("bos_token");
    return format;
}

std::string ChatFormat::render(const std::vector<ChatMessage>& messages, const ChatOptions& options) const {
    if (messages.empty()) throw InputError("A chat needs at least one message.");
    const auto setVariables = [&](jinja::Context& context) {
        for (const auto& [role, token] : tokensByRole_) {
            if (!token.empty()) context.set(role, jinja::Value::string(token));
        }
        context.set("messages", messagesForTemplate(messages));
        context.set("add_generation_prompt", jinja::Value::boolean(options.addGenerationPrompt));
        context.set("tools", {});
        context.set("documents", {});
    };
    return template_->render(setVariables, options.time ? *options.time : localTime());
}

std::vector<int64_t> ChatFormat::encode(const Tokenizer& tokenizer, const std::vector<ChatMessage>& messages,
                                        const ChatOptions& options) const {
    std::vector<int64_t> ids = tokenizer.encode(render(messages, options), AddSpecialTokens::No);
    if (firstToken_ && (ids.empty() || ids.front() != *firstToken_)) ids.insert(ids.begin(), *firstToken_);
    return ids;
}

}  // namespace layerlane
