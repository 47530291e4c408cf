layerlane_library(graph
    SOURCES archive.cpp call_demands.cpp decoder_graph.cpp graph.cpp graph_model.cpp graph_weights.cpp input_sizes.cpp
            module_graph.cpp node_costs.cpp node_homes.cpp operator_traits.cpp program_reader.cpp shared_writes.cpp
            signature_names.cpp size_guards.cpp torch_export_command.cpp
    PUBLIC layerlane_plan)
