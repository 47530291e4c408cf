#include "tests/ui/talker.h"

namespace layerlane::test {

std::filesystem::path makeTalkingModel(const std::filesystem::path& parent) {
    const std::filesystem::path folder = copyOfModel("smollm2", parent);
    editFile(folder / "config.json", R"("max_position_embeddings": 64)",
             R"("max_position_embeddings": 16384)");
    Json vocabulary = Json::object();
    for (const char letter : std::string_view("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWX<>?"))
        appendMember(vocabulary, std::string(1, letter), vocabulary.size());
    const Json model = {
        {"type", "BPE"}, {"unk_token", "?"}, {"vocab", vocabulary}, {"merges", Json::array()}};
    writeTextFile(folder / "tokenizer.json", dumpJson({{"model", model}, {"decoder", {{"type", "Fuse"}}}}));
    writeTextFile(folder / "chat_template.jinja",
                  "{% for m in messages %}{{ m.role[0] | upper }}{{ m.content }}X{% endfor %}"
                  "{% if add_generation_prompt %}A{% endif %}");
    return folder;
}

bool Talker::openTalking(const std::function<void(Project&)>& change) {
    const auto prepare = [&](Project& project) {
        project.workload.context = 256;
        project.conversation.settings.maxNewTokens = 8;
        if (change) change(project);
    };
    return openTiny(prepare, makeTalkingModel(folder.path()));
}

void Talker::send(const QString& message) const {
    auto* composer = find<QPlainTextEdit>("message");
    composer->setFocus();
    composer->selectAll();
    composer->insertPlainText(message);
    QTest::keyClick(composer, Qt::Key_Return);
}

bool Talker::say(const QString& message) {
    send(message);
    return waitUntilIdle();
}

}  // namespace layerlane::test
