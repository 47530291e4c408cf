# Runs while installing: finds the DLLs that programs import, in `library_folders`. Windows's own are left out, and
# so are the compiler's runtime and `libtorch_libraries`, which are installed whole.

cmake_policy(VERSION 3.25)

function(find_needed_libraries result)
    set(provided "^(api|ext)-ms-" "^(msvcp|vcruntime)[0-9]")
    foreach(library IN LISTS libtorch_libraries)
        cmake_path(GET library FILENAME name)
        string(TOLOWER "^${name}$" pattern)
        list(APPEND provided ${pattern})
    endforeach()
    file(GET_RUNTIME_DEPENDENCIES MODULES ${ARGN} DIRECTORIES ${library_folders}
        PRE_EXCLUDE_REGEXES ${provided} POST_EXCLUDE_REGEXES "[/\\][Ss]ystem32[/\\]"
        RESOLVED_DEPENDENCIES_VAR needed UNRESOLVED_DEPENDENCIES_VAR missing CONFLICTING_DEPENDENCIES_PREFIX twice)
    if(missing)
        message(FATAL_ERROR "The package would not run: ${missing} cannot be found in ${library_folders}.")
    endif()
    # vcpkg copies its libraries beside the programs, so some are found in both places.
    foreach(name IN LISTS twice_FILENAMES)
        list(GET twice_${name} 0 library)
        list(APPEND needed ${library})
    endforeach()
    set(${result} ${needed} PARENT_SCOPE)
endfunction()

# Installs into bin what the files after OF need, unless those after EXCEPT need it too.
function(install_needed_libraries)
    cmake_parse_arguments(PARSE_ARGV 0 arg "" "" "OF;EXCEPT")
    find_needed_libraries(needed ${arg_OF})
    set(names_taken "")
    if(arg_EXCEPT)
        find_needed_libraries(names_taken ${arg_EXCEPT})
        list(TRANSFORM names_taken REPLACE ".*[/\\]" "")
    endif()
    foreach(library IN LISTS needed)
        cmake_path(GET library FILENAME name)
        if(NOT name IN_LIST names_taken)
            file(INSTALL ${library} DESTINATION ${CMAKE_INSTALL_PREFIX}/bin)
        endif()
    endforeach()
endfunction()
