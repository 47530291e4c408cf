layerlane_library(generation
    SOURCES continuation.cpp generation_config.cpp language_codes.cpp own_sampling.cpp penalties.cpp speech_rules.cpp
            token_rules.cpp
            drafting/draft_pace.cpp drafting/guesser.cpp drafting/text_lookup.cpp
            reply/call_scanner.cpp reply/harmony.cpp reply/offered_tools.cpp
            reply/reply_parser.cpp reply/reply_stream.cpp reply/stop_filter.cpp reply/tool_calls.cpp
    PUBLIC layerlane_inputs layerlane_report)
