layerlane_library(engine
    SOURCES calibration.cpp decoding.cpp demo_model.cpp engine.cpp event_writer.cpp model_files.cpp open_model.cpp
            profiler.cpp rate_probes.cpp run_inputs.cpp run_model.cpp server.cpp swap_watch.cpp timeline.cpp verify.cpp
    PUBLIC layerlane_dispatch layerlane_models layerlane_protocol layerlane_text)
