layerlane_library(report
    SOURCES advice/advice.cpp advice/upgrades.cpp
            profile/check_finding.cpp profile/decoding_report.cpp profile/draft_report.cpp profile/envelope.cpp
            profile/layer_series.cpp profile/refinement.cpp profile/run_profile.cpp profile/run_result.cpp
            profile/stopped_run.cpp profile/trace.cpp profile/trace_file.cpp profile/verdict.cpp
            protocol/folder_listing.cpp protocol/messages.cpp protocol/ssh.cpp protocol/tables.cpp
            view/budget_words.cpp view/cache_card.cpp view/comparison.cpp view/expert_use.cpp view/measurement.cpp view/module_search.cpp
            view/plot_tables.cpp view/precision_offers.cpp view/problems.cpp view/relinking.cpp view/run_review.cpp
            view/situation.cpp view/speed.cpp view/speedup_notes.cpp view/time_left.cpp view/turns.cpp
    PUBLIC layerlane_plan)
