layerlane_tests(ui
    SUITES inputs lanes manners panels plots safety tasks_window tree window
    SOURCES ui/main.cpp ui/window_driver.cpp
    LIBRARIES layerlane_ui)
add_dependencies(ui_tests layerlane-cli)

# Part of ./run bench.
add_executable(window_bench bench/window_bench.cpp)
target_link_libraries(window_bench PRIVATE layerlane_ui Qt6::Test)
target_compile_options(window_bench PRIVATE $<$<NOT:$<CXX_COMPILER_ID:MSVC>>:-O0>)
