layerlane_library(dispatch
    SOURCES alignment_hook.cpp checkpoint_weights.cpp disk_rows.cpp disk_weight.cpp dispatcher.cpp lane_weights.cpp
            merged_updates.cpp offload.cpp offload_folder.cpp prefetcher.cpp save.cpp save_stored.cpp tensor_files.cpp
            tensor_saver.cpp uploader.cpp weight_source.cpp weight_streamer.cpp
    PUBLIC layerlane_nn)
target_include_directories(layerlane_dispatch PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/../include> $<INSTALL_INTERFACE:include>)
add_library(Layerlane::hooks ALIAS layerlane_dispatch)
