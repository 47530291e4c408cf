add_executable(fuzz_parsers conversation_targets.cpp main.cpp targets.cpp)
target_link_libraries(fuzz_parsers PRIVATE layerlane_api layerlane_checkpoint layerlane_graph)
target_link_options(fuzz_parsers PRIVATE -fsanitize=fuzzer)
target_compile_definitions(fuzz_parsers PRIVATE LAYERLANE_FIXTURES="${PROJECT_SOURCE_DIR}/tests/fixtures")
