add_executable(fuzz_parsers main.cpp targets.cpp)
target_link_libraries(fuzz_parsers PRIVATE layerlane_checkpoint layerlane_inputs layerlane_generation layerlane_graph)
target_link_options(fuzz_parsers PRIVATE -fsanitize=fuzzer)
target_compile_definitions(fuzz_parsers PRIVATE LAYERLANE_FIXTURES="${PROJECT_SOURCE_DIR}/tests/fixtures")
