layerlane_library(dispatch
    SOURCES alignment_hook.cpp dispatcher.cpp lane_weights.cpp offload.cpp
            saving/merged_updates.cpp saving/save.cpp saving/save_stored.cpp saving/tensor_saver.cpp
            sources/checkpoint_weights.cpp sources/disk_weight.cpp sources/offload_folder.cpp sources/tensor_files.cpp
            sources/quantised_matrices.cpp sources/weight_source.cpp
            streaming/disk_rows.cpp streaming/encoded_file.cpp streaming/expert_shelf.cpp streaming/prefetcher.cpp
            streaming/recoding.cpp streaming/uploader.cpp streaming/weight_streamer.cpp
    PUBLIC layerlane_link layerlane_nn)
target_include_directories(layerlane_dispatch PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/../include> $<INSTALL_INTERFACE:include>)
add_library(Layerlane::hooks ALIAS layerlane_dispatch)
