pkg_check_modules(MEDIA REQUIRED IMPORTED_TARGET libexif libturbojpeg sndfile soxr stb)

layerlane_library(media
    SOURCES audio_preprocessor.cpp image_preprocessor.cpp log_mel.cpp picture_file.cpp picture_geometry.cpp
            preprocessor_settings.cpp samples.cpp sound_file.cpp
    PUBLIC layerlane_base
    PRIVATE PkgConfig::MEDIA)
