layerlane_tests(ui
    SUITES adapter_window advice_window conversation_window gpu_window graphs_window inputs lanes manners markdown panels
           plots safety serving speedups_window tasks_window tree typing window
    SOURCES ui/main.cpp ui/talker.cpp ui/window_driver.cpp
    LIBRARIES layerlane_ui)
if(NOT WIN32)
    target_sources(ui_tests PRIVATE ui/computers_window_test.cpp ui/remote_test.cpp)
    add_test(NAME ComputersWindowTest COMMAND ui_tests ComputersWindowTest)
    add_test(NAME RemoteTest COMMAND ui_tests RemoteTest)
endif()
add_dependencies(ui_tests layerlane-cli)

# Part of ./run bench, which is for Linux.
if(WIN32)
    return()
endif()
add_executable(window_bench bench/window_bench.cpp)
target_link_libraries(window_bench PRIVATE layerlane_ui Qt6::Test)
target_compile_options(window_bench PRIVATE $<$<NOT:$<CXX_COMPILER_ID:MSVC>>:-O0>)
