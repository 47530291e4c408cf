# shellcheck shell=bash
# Provides Windows builds of the libraries in CROSS_PREFIX, each once. Sourced by check_under_wine.sh.

cross_dir=$(dirname "$CROSS_PREFIX")
toolchain=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)/mingw.cmake

# Unpacks the Debian source package $1 into the folder $2. The lists are our own, so apt's stay as they are.
fetch_source() (
    local apt=$cross_dir/apt
    local options=(-qq -o "Dir::Etc::SourceList=$apt/sources.list" -o Dir::Etc::SourceParts=/dev/null
        -o "Dir::State::Lists=$apt/lists" -o "Dir::Cache=$apt" -o "APT::Sandbox::User=$(id -un)")
    if [[ ! -e $apt/updated ]]; then
        mkdir -p "$apt/lists/partial"
        # shellcheck disable=SC2016 # apt expands these.
        apt-get indextargets --format 'deb-src $(REPO_URI) $(RELEASE) main' 'Origin: Debian' |
            sort -u >"$apt/sources.list"
        apt-get "${options[@]}" update
        touch "$apt/updated"
    fi
    local download=$2.download
    mkdir -p "$download"
    cd "$download" || exit
    apt-get "${options[@]}" source --download-only "$1"
    dpkg-source --no-check --no-copy -x ./*.dsc "$2" >/dev/null
    rm -r "$download"
)

# Builds the source package $1 with the CMake options that follow. Unoptimised, since that is quicker.
build_library() {
    local source=$cross_dir/sources/$1
    [[ -e $CROSS_PREFIX/built-$1 ]] && return
    say "Building $1 for Windows (its output is in $source.log)"
    [[ -d $source ]] || fetch_source "$1" "$source"
    if [[ -e $source/CMakeLists.txt ]]; then
        cmake -S "$source" -B "$source/cross" -G Ninja --toolchain "$toolchain" -Wno-dev \
            -DCMAKE_INSTALL_PREFIX="$CROSS_PREFIX" -DCMAKE_BUILD_TYPE=Release -DCMAKE_C_FLAGS_RELEASE=-DNDEBUG \
            -DCMAKE_CXX_FLAGS_RELEASE=-DNDEBUG -DBUILD_SHARED_LIBS=ON -DBUILD_TESTING=OFF "${@:2}"
        cmake --build "$source/cross" --target install
    else
        (cd "$source" && autoreconf --install --force &&
            ./configure --host=x86_64-w64-mingw32 --prefix="$CROSS_PREFIX" CFLAGS=-O0 "${@:2}" && make install)
    fi >"$source.log" 2>&1
    touch "$CROSS_PREFIX/built-$1"
    rm -r "$source"
}

# Writes the pkg-config file of the package $1, of version $2, which is linked by $3.
describe_library() {
    printf 'Name: %s\nDescription:\nVersion: %s\nCflags: -I%s\nLibs: %s\n' "$1" "$2" "$CROSS_PREFIX/include" \
        "-L$CROSS_PREFIX/lib $3" >"$CROSS_PREFIX/lib/pkgconfig/$1.pc"
}

# C libraries link across compilers, so the slowest to build are taken ready made.
provide_ready_libraries() {
    [[ -e $CROSS_PREFIX/built-ready ]] && return
    say "Downloading libraries for Windows"
    micromamba create --quiet --yes --platform win-64 --override-channels --channel conda-forge \
        --prefix "$cross_dir/conda" icu libcurl openssl pcre2 libjpeg-turbo zlib
    cp -r "$cross_dir"/conda/Library/{bin,include,lib} "$CROSS_PREFIX"
    rm -r "$CROSS_PREFIX"/lib/{cmake,pkgconfig/*}
    describe_library libpcre2-8 10.40 -lpcre2-8
    describe_library libturbojpeg 3 -lturbojpeg

    # These are headers alone.
    cp -r /usr/include/{CLI,boost,kissfft,nlohmann} /usr/include/stb/* "$CROSS_PREFIX/include"
    mkdir -p "$CROSS_PREFIX"/{include/hwy,share/cmake}
    cp -r /usr/include/hwy/contrib "$CROSS_PREFIX/include/hwy"
    cp -r /usr/share/cmake/{CLI11,nlohmann_json} "$CROSS_PREFIX/share/cmake"
    touch "$CROSS_PREFIX/built-ready"
}

provide_windows_libtorch() {
    [[ -e $CROSS_PREFIX/built-libtorch ]] && return
    say "Downloading LibTorch for Windows (115 MB)"
    python3 -m pip download --quiet --disable-pip-version-check --no-deps --only-binary :all: --platform win_amd64 \
        --python-version 3.11 --dest "$cross_dir/wheels" --requirement packaging/windows/libtorch.txt \
        --requirement packaging/windows/cuda-runtime.txt
    unzip -q -o "$cross_dir"/wheels/torch-*.whl 'torch/lib/*' 'torch/include/*' -d "$cross_dir/libtorch"
    unzip -q -o "$cross_dir/wheels/nvidia_*.whl" 'nvidia/*' -d "$cross_dir/libtorch"
    rm -r "$cross_dir/wheels"
    touch "$CROSS_PREFIX/built-libtorch"
}

provide_libraries() {
    mkdir -p "$CROSS_PREFIX" "$cross_dir/sources"
    provide_ready_libraries
    provide_windows_libtorch
    build_library utf8proc
    build_library libzip -DBUILD_{DOC,EXAMPLES,REGRESS,TOOLS}=OFF \
        -DENABLE_{BZIP2,GNUTLS,LZMA,MBEDTLS,OPENSSL,WINDOWS_CRYPTO,ZSTD}=OFF
    build_library libexif --disable-static --disable-nls --disable-docs
    build_library libsoxr -DBUILD_TESTS=OFF -DWITH_OPENMP=OFF -DWITH_LSR_BINDINGS=OFF
    build_library libsndfile -DBUILD_PROGRAMS=OFF -DBUILD_EXAMPLES=OFF -DENABLE_EXTERNAL_LIBS=OFF -DENABLE_MPEG=OFF
    build_library highway -DBUILD_SHARED_LIBS=OFF -DHWY_ENABLE_{CONTRIB,EXAMPLES,TESTS}=OFF
    # Of the same version as the Qt that is installed, whose moc it uses.
    build_library qt6-base -DQT_HOST_PATH=/usr -DQT_HOST_PATH_CMAKE_DIR=/usr/lib/x86_64-linux-gnu/cmake \
        -DQT_USE_DEFAULT_CMAKE_OPTIMIZATION_FLAGS=ON -DQT_BUILD_{EXAMPLES,TESTS}=OFF -DINPUT_openssl=no \
        -DFEATURE_{brotli,concurrent,dbus,gui,icu,networklistmanager,schannel,sql,ssl,widgets,xml,zstd}=OFF
}
