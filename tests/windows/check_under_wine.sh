#!/usr/bin/env bash
# Cross-compiles the half of core that needs no LibTorch with MinGW, and runs its tests under Wine.
# With --compile-all it also compiles the other half and the command line, which MinGW cannot link.
# Run by hand, on Debian 12 with micromamba.
set -euo pipefail
cd "$(dirname "$0")/../.."
# shellcheck source=packaging/setup.sh
source packaging/setup.sh

export CROSS_PREFIX=$cache_dir/windows/prefix
export PKG_CONFIG_LIBDIR=$CROSS_PREFIX/lib/pkgconfig
export CMAKE_BUILD_PARALLEL_LEVEL=${CMAKE_BUILD_PARALLEL_LEVEL:-$(build_jobs)}
export WINEPREFIX=$cache_dir/windows/wine WINEDEBUG=-all LC_ALL=C.UTF-8
export WINEPATH="$CROSS_PREFIX/bin;/usr/x86_64-w64-mingw32/lib"
# shellcheck source=tests/windows/libraries.sh
source tests/windows/libraries.sh

command -v micromamba >/dev/null || fail "micromamba is needed, to fetch Windows builds of libcurl and OpenSSL."
install_packages "${build_packages[@]}" autoconf automake autopoint dpkg-dev g++-mingw-w64-x86-64-posix gettext \
    libtool make wine wine64
provide_libraries
WINEPATH+=";$(dirname "$(x86_64-w64-mingw32-g++-posix -print-file-name=libstdc++-6.dll)")"

cmake -B build-mingw -G Ninja --toolchain tests/windows/mingw.cmake -DCMAKE_UNITY_BUILD=ON \
    -DLIBTORCH_DIR="$cross_dir/libtorch/torch" -DLAYERLANE_WINDOW=OFF -DLAYERLANE_WERROR=ON \
    -DQT_HOST_PATH=/usr -DQT_HOST_PATH_CMAKE_DIR=/usr/lib/x86_64-linux-gnu/cmake
cmake --build build-mingw --target core_tests
