#pragma once

namespace layerlane {

/// Lends this computer's lanes to the engine that has started this process through ssh, and ends the process
/// when that has gone. Call it before the process has a second thread. `threads` is as for Engine.
[[noreturn]] void lendThisComputer(int threads, bool isDirect);

}  // namespace layerlane
