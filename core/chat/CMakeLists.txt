layerlane_library(chat
    SOURCES chat_format.cpp jinja/expressions.cpp jinja/filters.cpp jinja/formatting.cpp jinja/functions.cpp
            jinja/methods.cpp jinja/number_filters.cpp jinja/numbers.cpp jinja/operators.cpp jinja/ordering_filters.cpp
            jinja/printing.cpp jinja/python_text.cpp jinja/statements.cpp jinja/template.cpp
            jinja/tests.cpp jinja/tokens.cpp jinja/value.cpp
    PUBLIC layerlane_text)
