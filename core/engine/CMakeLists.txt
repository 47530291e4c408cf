layerlane_library(engine
    SOURCES adapter.cpp adapter_files.cpp answers.cpp architecture.cpp choose_opener.cpp config_opener.cpp
            gguf_opener.cpp graph_opener.cpp model_contents.cpp model_source.cpp pipeline_opener.cpp
            run_schedule.cpp transformers_opener.cpp calibration.cpp call_probes.cpp cold_start.cpp decoding.cpp
            demo_model.cpp engine.cpp event_writer.cpp fused_fit.cpp fusion.cpp gpu_check.cpp graph_inputs.cpp
            input_file.cpp measure_tensor.cpp model_files.cpp open_model.cpp outputs_file.cpp
            pretrained.cpp profiler.cpp rate_probes.cpp run_files.cpp run_inputs.cpp run_model.cpp sampler.cpp
            samples.cpp save_model.cpp server.cpp side_files.cpp swap_watch.cpp tensor_spool.cpp timeline.cpp
            transcript.cpp verify.cpp hub_refresh.cpp
    PUBLIC layerlane_adapter layerlane_chat layerlane_dispatch layerlane_generation layerlane_interpreter
           layerlane_media layerlane_protocol)
add_library(Layerlane::models ALIAS layerlane_engine)
