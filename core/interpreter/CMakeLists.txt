layerlane_library(interpreter
    SOURCES exported_model.cpp graph_pass.cpp index_check.cpp program.cpp size_operator.cpp tensor_operator.cpp
    PUBLIC layerlane_graph layerlane_models)
