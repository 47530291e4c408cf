layerlane_library(profile
    SOURCES layer_series.cpp refinement.cpp run_profile.cpp run_result.cpp verdict.cpp
    PUBLIC layerlane_plan)
