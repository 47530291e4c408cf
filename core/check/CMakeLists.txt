layerlane_library(check
    SOURCES card_stage.cpp check.cpp job_stages.cpp memory_stage.cpp recovery_stage.cpp seeded_graph.cpp
            seeded_model.cpp speed_stage.cpp trial.cpp
    PUBLIC layerlane_engine)
