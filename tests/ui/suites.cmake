layerlane_tests(ui
    SUITES window
    SOURCES ui/main.cpp
    LIBRARIES layerlane_ui)
add_dependencies(ui_tests layerlane-cli)
