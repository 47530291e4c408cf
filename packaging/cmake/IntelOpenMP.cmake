# LibTorch for Windows runs on Intel's OpenMP. Left alone, MSVC would link its own as well, whose threads would
# compete with LibTorch's and ignore --threads. Intel's also answers to MSVC's names, but PyTorch's wheel has no
# import library for it, so this makes one and sets LAYERLANE_OPENMP_RUNTIME.

set(LAYERLANE_OPENMP_RUNTIME ${CMAKE_CURRENT_BINARY_DIR}/libiomp5md.lib)
if(NOT EXISTS ${LAYERLANE_OPENMP_RUNTIME})
    file(WRITE ${CMAKE_CURRENT_BINARY_DIR}/libiomp5md.def
        "LIBRARY libiomp5md.dll\nEXPORTS\n_vcomp_fork\nomp_get_num_threads\nomp_get_thread_num\n")
    execute_process(COMMAND ${CMAKE_AR} /nologo /machine:x64 /def:libiomp5md.def /out:libiomp5md.lib
        WORKING_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR} OUTPUT_QUIET COMMAND_ERROR_IS_FATAL ANY)
endif()
