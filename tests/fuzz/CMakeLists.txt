# Of the plan's library it takes the outlines alone, since the rest is slow to build under sanitizers.
set(outline_sources outline.cpp inferred/config_hints.cpp inferred/inferred_model.cpp inferred/name_tree.cpp)
list(TRANSFORM outline_sources PREPEND ${PROJECT_SOURCE_DIR}/core/plan/)
add_executable(fuzz_parsers main.cpp targets.cpp ${outline_sources})
target_link_libraries(fuzz_parsers PRIVATE layerlane_chat layerlane_checkpoint)
target_link_options(fuzz_parsers PRIVATE -fsanitize=fuzzer)
target_compile_definitions(fuzz_parsers PRIVATE LAYERLANE_FIXTURES="${PROJECT_SOURCE_DIR}/tests/fixtures")
