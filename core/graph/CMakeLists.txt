layerlane_library(graph
    SOURCES archive.cpp call_demands.cpp decoder_graph.cpp graph.cpp graph_summary.cpp graph_weights.cpp
        input_sizes.cpp module_graph.cpp node_homes.cpp node_costs.cpp operator_traits.cpp program_reader.cpp
        signature_names.cpp
    PUBLIC layerlane_plan)
