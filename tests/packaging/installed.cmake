# Installs the build elsewhere, runs the command line from there, and builds the manual's example against it.
# Takes BUILD, GENERATOR, MANUAL and SCRATCH.

function(run)
    execute_process(COMMAND ${ARGN} WORKING_DIRECTORY ${SCRATCH} COMMAND_ERROR_IS_FATAL ANY)
endfunction()

file(REMOVE_RECURSE ${SCRATCH})
file(READ ${MANUAL} page)
string(REGEX MATCH "```cmake\n([^`]*)```" block "${page}")
file(WRITE ${SCRATCH}/example/CMakeLists.txt "${CMAKE_MATCH_1}")
string(REGEX MATCH "```cpp\n([^`]*)```" block "${page}")
file(WRITE ${SCRATCH}/example/main.cpp "${CMAKE_MATCH_1}")

foreach(component cli library)
    run(${CMAKE_COMMAND} --install ${BUILD} --component ${component} --prefix ${SCRATCH}/before OUTPUT_QUIET)
endforeach()
set(prefix "${SCRATCH}/moved here")
file(RENAME ${SCRATCH}/before ${prefix})
set(ENV{LAYERLANE_CACHE} ${SCRATCH}/cache)
set(ENV{CUDA_VISIBLE_DEVICES} -1)
run(${prefix}/bin/layerlane-cli verify demo)

file(GLOB packaged_libtorch ${prefix}/lib/layerlane/libtorch-*)
if(packaged_libtorch)
    unset(ENV{LIBTORCH_DIR})
    execute_process(COMMAND ldd ${prefix}/bin/layerlane-cli OUTPUT_VARIABLE libraries)
    if(NOT libraries MATCHES "libtorch_cpu.so => [^\n]*/moved here/" OR libraries MATCHES libQt)
        message(FATAL_ERROR "The command line must use its own LibTorch, and no Qt:\n${libraries}")
    endif()
endif()

run(${CMAKE_COMMAND} -S example -B example/build -G ${GENERATOR} -DCMAKE_PREFIX_PATH=${prefix})
run(${CMAKE_COMMAND} --build example/build)
run(example/build/example)
file(REMOVE_RECURSE ${SCRATCH})
