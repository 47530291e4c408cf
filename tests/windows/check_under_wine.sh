#!/usr/bin/env bash
# Cross-compiles the half of core that needs no LibTorch with MinGW, and runs its tests under Wine.
# With --compile-all it also compiles every other source, which MinGW cannot link with LibTorch's MSVC build.
# Needs Debian 12 and micromamba.
set -euo pipefail
cd "$(dirname "$0")/../.."
# shellcheck source=packaging/setup.sh
source packaging/setup.sh

[[ $* == "" || $* == --compile-all ]] || fail "Unknown arguments: $*. The only option is --compile-all."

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

cmake -B build-mingw -G Ninja --no-warn-unused-cli --toolchain tests/windows/mingw.cmake \
    -DLIBTORCH_DIR="$cross_dir/libtorch/torch" -DLAYERLANE_WINDOW=OFF -DLAYERLANE_WERROR=ON \
    -DCMAKE_AUTOGEN_ORIGIN_DEPENDS=OFF -DCMAKE_OPTIMIZE_DEPENDENCIES=ON \
    -DQT_HOST_PATH=/usr -DQT_HOST_PATH_CMAKE_DIR=/usr/lib/x86_64-linux-gnu/cmake
cmake --build build-mingw --target core_tests -- -k 0

say "Running the tests under Wine"
wine wineboot --init
wine winecfg -v win10
# Qt Test would report to the debugger for want of a console. Wine passes on a QT_ variable only as WINEQT_.
WINEQT_FORCE_STDERR_LOGGING=1 wine build-mingw/bin/core_tests.exe
[[ $* == --compile-all ]] || exit 0

say "Compiling the engine and the command line"
# The engine's tests would have the command line linked first.
mapfile -t objects < <(ninja -C build-mingw -t targets all | sed -n '/engine_tests/d; s/\(.*[.]obj\): .*/\1/p')
cmake --build build-mingw --target "${objects[@]}" -- -k 0

# Takes compiler options, and the sources on standard input.
check_syntax() {
    sed 's/.*/#include "&"/' | x86_64-w64-mingw32-g++-posix -std=c++20 -fsyntax-only -Wall -Wextra -Werror -Wconversion \
        -Wno-sign-conversion -Wno-missing-field-initializers -I. -isystem "$CROSS_PREFIX/include" -DNOMINMAX "$@" -x c++ -
}

# What moc would write is left empty.
headers=build-mingw/syntax-headers
mkdir -p "$headers"
for test in tests/engine/*/*_test.cpp tests/ui/*_test.cpp; do touch "$headers/$(basename "$test" .cpp).moc"; done
libtorch=(-DNDEBUG "-isystem$cross_dir"/libtorch/{torch,nvidia/cu13}/include)

say "Checking the engine's tests"
find tests/engine -name '*.cpp' ! -path '*/hosts/*' | check_syntax "${libtorch[@]}" -Icore/include "-I$headers" -DQT_NO_KEYWORDS \
    -DWIN32_LEAN_AND_MEAN -DLAYERLANE_VERSION='""' "-isystem$CROSS_PREFIX"/include/Qt{Core,Network,Test}

say "Checking the CUDA backend"
# The wheel for the CPU has c10's CUDA headers, but for the one that a build with CUDA generates.
printf '%s\n' core/device/cuda/{backend,start}.cpp | check_syntax "${libtorch[@]}" -DC10_CUDA_NO_CMAKE_CONFIGURE_FILE

# Qt Widgets would take long to build for Windows, so its headers are Linux's, over Windows's Qt Core.
check_window_sources() {
    local qt=/usr/include/x86_64-linux-gnu/qt6
    ln -sf "$qt"/Qt{Gui,OpenGL,PrintSupport,Svg,Widgets} /usr/include/{GL,KHR,md4c.h,qcustomplot.h} "$headers"
    local includes=("$CROSS_PREFIX"/include/Qt{Core,Network,Test} "$headers"{,/Qt{Gui,PrintSupport,Svg,Widgets}})
    printf '%s\n' "$@" | check_syntax "${includes[@]/#/-isystem}" -DQT_{GUI,WIDGETS}_LIB -DQCUSTOMPLOT_USE_LIBRARY \
        -DLAYERLANE_VERSION='""' -DUNICODE
}

say "Checking the window's sources"
for folder in ui/*/; do check_window_sources "$folder"*.cpp; done
check_window_sources ui/*.cpp app/window_main.cpp
# The tests of SSH need sshd, and are not built for Windows.
mapfile -t window_tests < <(find tests/ui -name '*.cpp' ! -name 'remote_test.*' ! -name 'computers_window_test.*')
check_window_sources "${window_tests[@]}"
