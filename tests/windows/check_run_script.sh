#!/usr/bin/env bash
# Runs run.ps1 under PowerShell for Linux. LibTorch is really downloaded and unpacked; git, CMake and the programs
# are stand-ins that print their arguments. Needs pwsh and pip.
set -euo pipefail
cd "$(dirname "$0")/../.."
# shellcheck source=packaging/setup.sh
source packaging/setup.sh
command -v pwsh >/dev/null || fail "PowerShell (pwsh) is needed."

scratch=$(mktemp -d)
trap 'rm -r "$scratch"' EXIT
clone="$scratch/a clone"
mkdir -p "$clone"/{packaging,build/bin} "$scratch"/{tools,cache/vcpkg}
cp run.ps1 vcpkg.json "$clone"
cp -r packaging/windows "$clone/packaging"
cd "$clone"

cat >"$scratch/stand-in" <<'SCRIPT'
#!/usr/bin/env bash
echo "${0##*/}$(printf ' <%s>' "$@")"
[[ ${0##*/} != "${FAILING:-}" ]] || exit 7
SCRIPT
chmod +x "$scratch/stand-in"
for program in "$scratch"/tools/{cmake,cpack,ctest,git,ninja} "$scratch/cache/vcpkg/bootstrap-vcpkg.bat" \
    build/bin/layerlane{,-cli}.exe; do
    cp "$scratch/stand-in" "$program"
done
unset LIBTORCH_DIR LAYERLANE_WERROR
export PATH=$scratch/tools:$PATH LAYERLANE_CACHE=$scratch/cache LAYERLANE_CUDA=OFF VSCMD_ARG_TGT_ARCH=x64 \
    CMAKE_BUILD_PARALLEL_LEVEL=3

# The PowerShell line $1 must end with the status $2, and print each text that follows.
expect() {
    local status=0 text
    output=$(pwsh -NoProfile -NonInteractive -Command "$1; exit \$LASTEXITCODE" 2>&1) || status=$?
    ((status == $2)) || fail "$1 ended with $status, not $2: $output"
    for text in "${@:3}"; do [[ $output == *"$text"* ]] || fail "$1 did not print '$text': $output"; done
    say "Passed: $1"
}

libtorch=$LAYERLANE_CACHE/libtorch-2.11.0-cpu/torch
expect './run.ps1 --help' 0 'cli ARGS'
expect './run.ps1 build' 0 'Downloading LibTorch' 'bootstrap-vcpkg.bat <-disableMetrics>' \
    "cmake <--preset> <msvc> <-DLIBTORCH_DIR:PATH=$libtorch>" '<--parallel> <3> <--target> <all>'
[[ -s $libtorch/lib/torch_cpu.dll && -s $libtorch/include/ATen/ATen.h && ! -e $libtorch/__init__.py ]] ||
    fail "LibTorch's libraries and headers, and nothing else, should have been unpacked."

touch build/build.ninja
echo "LIBTORCH_DIR:PATH=$libtorch" >build/CMakeCache.txt
expect './run.ps1 test -R Hooks' 0 'ctest <--preset> <msvc> <-R> <Hooks>'
[[ $output != *Downloading* && $output != *Fetching* && $output != *Configuring* ]] ||
    fail "A second run should set nothing up again: $output"
LIBTORCH_DIR="C:\\own\\" expect './run.ps1 build' 0 '<-DLIBTORCH_DIR:PATH=C:/own>'
expect './run.ps1 package' 0 'cpack <--config> <build/CPackConfig.cmake>'
expect './run.ps1 "a model"' 0 'layerlane.exe <a model>'
expect './run.ps1 cli run demo --prompt "a b" --ids 1,2,3 -n 007 --size 5GB --top-p 0.90 "8GB,4GB"' 0 \
    'cli.exe <run> <demo> <--prompt> <a b> <--ids> <1,2,3> <-n> <007> <--size> <5GB> <--top-p> <0.90> <8GB,4GB>'
expect './run.ps1 cli run demo --sizes 8GB,4GB' 1 'Put it in quotes'
expect "./run.ps1 build; \"left: \$(Test-Path Env:VCPKG_ROOT)\"" 0 'left: False'
[[ $(pwsh -NoProfile -Command './run.ps1 cli --json' 2>/dev/null) == 'layerlane-cli.exe <--json>' ]] ||
    fail "Only the program should print to standard output."

FAILING=layerlane-cli.exe expect './run.ps1 cli run demo' 7
FAILING=cmake expect './run.ps1 cli run demo' 1 'error: The build failed'
FAILING=ctest expect './run.ps1 test' 1 'error: Some tests failed'
LAYERLANE_CUDA=maybe expect './run.ps1 build' 1 'Use ON or OFF'
VSCMD_ARG_TGT_ARCH='' expect './run.ps1 build' 1 'winget install Microsoft.VisualStudio'
