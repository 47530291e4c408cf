#pragma once

#include <chrono>

#include "core/base/platform/temporary_folder.h"
#include "core/checkpoint/hub/hub_settings.h"
#include "tests/support/fake_hub.h"

namespace layerlane::test {

/// A Hub with these files, an empty cache, and the settings that lead to both.
struct HubWithCache : FakeHub {
    using Files = std::map<QByteArray, QByteArray>;

    explicit HubWithCache(Files served) { files = std::move(served); }

    std::filesystem::path repositoryFolder() const { return cache.path() / "models--owner--name"; }

    TemporaryFolder cache;
    HubSettings settings{endpoint(), cache.path(), "secret", false, std::chrono::milliseconds(1)};
};

}  // namespace layerlane::test
