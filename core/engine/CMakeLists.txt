layerlane_library(engine
    SOURCES calibration.cpp call_probes.cpp decoding.cpp demo_model.cpp engine.cpp event_writer.cpp measure_tensor.cpp
            model_files.cpp open_model.cpp profiler.cpp rate_probes.cpp run_inputs.cpp run_model.cpp sampler.cpp
            server.cpp swap_watch.cpp timeline.cpp verify.cpp
    PUBLIC layerlane_dispatch layerlane_models layerlane_protocol layerlane_text)
