layerlane_library(profile
    SOURCES decoding_report.cpp check_finding.cpp envelope.cpp layer_series.cpp refinement.cpp run_profile.cpp
            run_result.cpp stopped_run.cpp trace.cpp trace_file.cpp verdict.cpp
    PUBLIC layerlane_plan)
