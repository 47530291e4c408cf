set(packages libexif libturbojpeg sndfile)
if(NOT WIN32)
    list(APPEND packages soxr stb)
endif()
pkg_check_modules(MEDIA REQUIRED IMPORTED_TARGET ${packages})

layerlane_library(media
    SOURCES audio_preprocessor.cpp image_preprocessor.cpp log_mel.cpp picture_file.cpp picture_geometry.cpp
            preprocessor_settings.cpp recording.cpp samples.cpp sound_file.cpp
    PUBLIC layerlane_base
    PRIVATE PkgConfig::MEDIA)

# Only its header for C++ is used, which computes in double and needs no library.
find_path(LAYERLANE_KISSFFT_FOLDER kissfft/kissfft.hh REQUIRED)
target_include_directories(layerlane_media SYSTEM PRIVATE ${LAYERLANE_KISSFFT_FOLDER})

# There, these two come without pkg-config files.
if(WIN32)
    find_library(LAYERLANE_SOXR_LIBRARY soxr REQUIRED)
    find_path(LAYERLANE_STB_FOLDER stb_image.h REQUIRED)
    target_link_libraries(layerlane_media PRIVATE ${LAYERLANE_SOXR_LIBRARY})
    target_include_directories(layerlane_media SYSTEM PRIVATE ${LAYERLANE_STB_FOLDER})
    target_sources(layerlane_media PRIVATE stb_image.cpp)
    set_source_files_properties(stb_image.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
endif()
