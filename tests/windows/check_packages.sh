#!/usr/bin/env bash
# Makes the zip and the installer around stand-in programs, then installs, runs and uninstalls them under Wine.
set -euo pipefail
cd "$(dirname "$0")/../.."
# shellcheck source=packaging/setup.sh
source packaging/setup.sh
install_packages cmake g++-mingw-w64-x86-64-posix ninja-build nsis unzip wine wine64

toolchain=$PWD/tests/windows/mingw.cmake
scratch=$(mktemp -d)
export WINEPREFIX=$scratch/wine WINEDEBUG=-all LC_ALL=C.UTF-8
trap 'wineserver --wait; rm -r "$scratch"' EXIT
cp -r docs packaging resources CHANGELOG.md LICENSE README.md tests/windows/stand_ins/CMakeLists.txt "$scratch"
cd "$scratch"

# Builds the library $1 from the C code $2. It imports nothing of Windows's, whose libraries are not here.
library() {
    echo "int start(void) { return 1; } __declspec(dllexport) $2" |
        x86_64-w64-mingw32-gcc-posix -shared -nostdlib -Wl,--entry,start -x c - -o "$1" -Lports/bin "${@:3}"
}

mkdir -p ports/{bin,share/zlib} wheels/{torch/lib,torch-2.dist-info/licenses}
touch Qt6Config.cmake ports/{qoffscreen.dll,share/zlib/copyright} wheels/torch/lib/torch_{cpu,python}.dll \
    wheels/torch-2.dist-info/licenses/LICENSE
for name in for_{both,plugin,tests,window}; do library "ports/bin/$name.dll" "int $name(void) { return 0; }"; done
library ports/qwindows.dll 'int for_plugin(void), plugin(void); int plugin(void) { return for_plugin(); }' -lfor_plugin
echo 'int for_both(void); int start(void) { return for_both(); }' >cli.c
echo 'int for_both(void), for_window(void); int start(void) { return for_both() + for_window(); }' >window.c

cmake -B build -G Ninja --toolchain "$toolchain" -DCMAKE_BUILD_TYPE=Release
cmake --build build
# Debian's wine64 runs no 32-bit installer.
echo 'Target amd64-unicode' >.nsisconf.nsh
HOME=$scratch cpack --config build/CPackConfig.cmake

expect_installation() {
    diff <(cd "$1" && find bin share/doc/layerlane/third-party -type f | sort) <(printf '%s\n' \
        bin/{for_{both,plugin,window}.dll,layerlane{-cli,}.exe,platforms/qwindows.dll,torch_cpu.dll} \
        share/doc/layerlane/third-party/{torch-2/LICENSE,zlib/copyright}) || fail "$1 holds the wrong files."
    for name in layerlane{,-cli}; do wine "$1/bin/$name.exe" || fail "$name does not run from $1."; done
}

say "Checking the zip"
unzip -q build/packages/*.zip -d unzipped
expect_installation unzipped/layerlane-0.0.1-windows-x64

say "Checking the installer"
folder=$WINEPREFIX/drive_c/Layerlane
shortcut="$WINEPREFIX/drive_c/ProgramData/Microsoft/Windows/Start Menu/Programs/Layerlane/Layerlane.lnk"
wine build/packages/*.exe /S '/D=C:\Layerlane'
expect_installation "$folder"
[[ -e $shortcut ]] || fail "The Start menu has no shortcut."
[[ $(wine reg query 'HKCR\.layerlane') == *Layerlane.Project* &&
    $(wine reg query 'HKCR\Layerlane.Project' /s) == *'"C:\Layerlane\bin\layerlane.exe" "%1"'* ]] ||
    fail "Projects would not open in the window."

say "Checking the uninstaller"
wine "$folder/Uninstall.exe" /S
wineserver --wait
[[ ! -e $folder && ! -e $shortcut ]] || fail "Files were left behind."
for key in .layerlane Layerlane.Project; do
    if wine reg query "HKCR\\$key" >/dev/null; then fail "$key was left in the registry."; fi
done
say "Passed"
