layerlane_library(interpreter
    SOURCES exported_model.cpp graph_pass.cpp operators.cpp program.cpp size_operators.cpp
    PUBLIC layerlane_graph layerlane_models)
