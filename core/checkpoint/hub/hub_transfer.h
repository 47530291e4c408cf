#pragma once

#include <filesystem>
#include <memory>
#include <string>

#include "core/base/platform/file.h"
#include "core/base/progress.h"
#include "core/checkpoint/hub/hub_client.h"

// The two ways of getting at a file on the Hub.
namespace layerlane {

/// Goes on from whatever an earlier attempt left beside `to`, and gives the file that name only if its
/// checksum is right. The caller keeps other processes away.
void downloadFromHub(const HubClient& hub, const std::string& name, const HubClient::FileFacts& facts,
                     const std::filesystem::path& to, const Progress& progress);

/// A file whose reads fetch just those bytes. Null if there is no such file.
std::shared_ptr<const InputFile> openOnHub(const HubClient& hub, const std::string& name);

}  // namespace layerlane
