#pragma once

#include "core/checkpoint/formats/zip.h"
#include "tests/support/testing.h"

namespace layerlane::test {

using TextEdits = std::vector<std::pair<std::string, std::string>>;

/// Copies an archive under tests/fixtures/graphs into `folder`. Each edit is made wherever its JSON allows.
inline std::filesystem::path editedGraph(const std::string& name, const std::filesystem::path& folder,
                                         const TextEdits& edits) {
    const ZipReader original(std::make_shared<const InputFile>(fixture("graphs/" + name)));
    ZipWriter copy(folder / "model.pt2");
    for (const auto& [member, entry] : original.members()) {
        const FileRange range = original.locate(entry);
        std::string bytes = range.file->readString(range.offset, range.bytes);
        for (const auto& [from, to] : member.ends_with(".json") ? edits : TextEdits()) {
            for (size_t at = bytes.find(from); at != std::string::npos; at = bytes.find(from, at + to.size()))
                bytes.replace(at, from.size(), to);
        }
        copy.add(member, [&](AtomicFile& file) { file.write(bytes); });
    }
    copy.commit();
    return folder / "model.pt2";
}

}  // namespace layerlane::test
