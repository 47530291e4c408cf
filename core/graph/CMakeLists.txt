layerlane_library(graph
    SOURCES archive.cpp call_demands.cpp decoder_graph.cpp export_command.cpp graph.cpp graph_model.cpp graph_weights.cpp
        input_sizes.cpp module_graph.cpp node_costs.cpp node_homes.cpp operator_traits.cpp program_reader.cpp
        shared_writes.cpp signature_names.cpp size_guards.cpp
    PUBLIC layerlane_plan)

# The export helper travels inside the programs, so that the command that they show works however they were installed.
set(helper ${PROJECT_SOURCE_DIR}/python/layerlane_export.py)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${helper})
file(READ ${helper} helper_bytes HEX)
file(SIZE ${helper} helper_size)
string(REGEX REPLACE "(..)" "'\\\\x\\1'," helper_bytes ${helper_bytes})
configure_file(export_helper.cpp.in export_helper.cpp @ONLY)
target_sources(layerlane_graph PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/export_helper.cpp)
set_source_files_properties(${CMAKE_CURRENT_BINARY_DIR}/export_helper.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
