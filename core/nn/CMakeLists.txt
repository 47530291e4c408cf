layerlane_library(nn
    SOURCES adaptable.cpp dtypes.cpp encodings.cpp hook.cpp hook_registry.cpp layers.cpp matrix_operations.cpp
            module.cpp outline_of.cpp value.cpp weight.cpp
    PUBLIC layerlane_kernels)
