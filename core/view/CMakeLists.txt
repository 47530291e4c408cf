layerlane_library(view
    SOURCES comparison.cpp expert_use.cpp measurement.cpp module_search.cpp plot_tables.cpp problems.cpp relinking.cpp situation.cpp
            time_left.cpp
    PUBLIC layerlane_profile)
