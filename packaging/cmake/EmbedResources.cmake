# Sets `variable` to a file's bytes as single characters, each followed by a comma, since MSVC limits the length of a
# string literal.
function(layerlane_characters_of file variable)
    file(READ ${file} bytes HEX)
    string(REGEX REPLACE "(..)" "'\\\\x\\1'," bytes ${bytes})
    set(${variable} ${bytes} PARENT_SCOPE)
endfunction()

# Compiles the files in resources/ into `target`, which thereby defines layerlane::resource(). The programs then need
# no data files beside them, however they were installed.
function(layerlane_embed_resources target)
    set(folder ${PROJECT_SOURCE_DIR}/resources)
    file(GLOB icons RELATIVE ${folder} ${folder}/icons/*.svg)
    # So that a new icon is noticed.
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${folder}/icons)
    set(lookups "")
    foreach(name gpu_presets.json part_presets.json layerlane_export.py layerlane_peer.py ${icons})
        set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${folder}/${name})
        file(SIZE ${folder}/${name} size)
        layerlane_characters_of(${folder}/${name} bytes)
        string(APPEND lookups "    if (name == \"${name}\") {\n"
                              "        static constexpr std::array<char, ${size}> bytes{${bytes}};\n"
                              "        return {bytes.data(), bytes.size()};\n"
                              "    }\n")
    endforeach()
    set(source ${CMAKE_CURRENT_BINARY_DIR}/resources.cpp)
    configure_file(${CMAKE_CURRENT_FUNCTION_LIST_DIR}/resources.cpp.in ${source} @ONLY)
    target_sources(${target} PRIVATE ${source})
    set_source_files_properties(${source} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
endfunction()
