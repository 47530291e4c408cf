# shellcheck shell=bash
# Installs what a build needs, on Debian and Ubuntu. Sourced by ./run and .ci/run.
# Everything here prints to standard error, so that `./run cli … --json` stays pure JSON.

packaging_dir=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
# shellcheck source=packaging/wheels.sh
source "$packaging_dir/wheels.sh"
cache_dir=${LAYERLANE_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/layerlane}

build_packages=(
    ca-certificates ccache cmake g++ ninja-build pkgconf python3-pip unzip
    libcli11-dev libcurl4-openssl-dev libhwy-dev libpcre2-dev libssl-dev libutf8proc-dev nlohmann-json3-dev zlib1g-dev
    libboost-dev libedit-dev libgloo-dev
    libexif-dev libicu-dev libkissfft-dev libsndfile1-dev libsoxr-dev libstb-dev libturbojpeg0-dev libzip-dev
    fonts-dejavu-core libgl-dev libmd4c-dev libqcustomplot-dev qt6-base-dev qt6-qpa-plugins qt6-svg-dev
)

install_packages() {
    if ! command -v dpkg-query >/dev/null; then
        say "This is not Debian or Ubuntu, so nothing is installed. docs/building.md lists what is needed."
        return
    fi
    local package missing=() as_root=()
    for package in "$@"; do
        [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed* ]] || missing+=("$package")
    done
    ((${#missing[@]})) || return 0

    local by_hand="As root, run: apt-get update && apt-get install ${missing[*]}"
    if ((EUID != 0)); then
        command -v sudo >/dev/null || fail "Packages are missing and sudo is not available. $by_hand"
        as_root=(sudo)
    fi
    say "Installing ${missing[*]}"
    "${as_root[@]}" apt-get update >&2 || say "Some package lists could not be updated; trying the ones at hand."
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get -o DPkg::Lock::Timeout=300 install -y \
        --no-install-recommends "${missing[@]}" >&2 ||
        fail "The packages could not be installed. Check the network and the free space. $by_hand"
}

# Exports LIBTORCH_DIR, unless the user has.
provide_libtorch() {
    [[ -n ${LIBTORCH_DIR:-} ]] && return
    [[ $(uname -m) == x86_64 ]] ||
        fail "The pinned LibTorch is for x86-64. Set LIBTORCH_DIR to a LibTorch 2.11 for this processor."
    local folder=$cache_dir/libtorch-2.11.0
    unpack_wheels "$packaging_dir/libtorch.txt" "$folder" "LibTorch (545 MB)" 'torch/lib/*' 'torch/include/*' ||
        fail "LibTorch is missing. LIBTORCH_DIR can name a LibTorch 2.11 of your own."
    if [[ -e /dev/nvidiactl || -e /usr/lib/wsl/lib/libcuda.so.1 ]]; then
        local obstacle=
        # Asking the driver takes a moment, which is spared once the libraries are here.
        [[ -e $folder/nvidia/cu13/lib/libcublas.so.13 ]] || obstacle=$(cuda_obstacle)
        if [[ -n $obstacle ]]; then
            say "The CUDA libraries are not downloaded, so there is no GPU lane. $obstacle"
        else
            unpack_wheels "$packaging_dir/libtorch-cuda.txt" "$folder" "the CUDA libraries (2 GB)"
        fi
    fi
    export LIBTORCH_DIR=$folder/torch
}

# Exports LAYERLANE_SSHD. The server is unpacked rather than installed, which would start it as a service.
provide_test_sshd() {
    install_packages iproute2 libnss-wrapper libwrap0 openssh-client
    local folder=$cache_dir/sshd
    if [[ ! -x /usr/sbin/sshd && ! -x $folder/usr/sbin/sshd ]] && command -v apt-get >/dev/null; then
        say "Unpacking an SSH server for the tests into $folder"
        (mkdir -p "$folder" && cd "$folder" && apt-get download openssh-server && dpkg -x ./*.deb . && rm ./*.deb) >&2 ||
            fail "It could not be downloaded. Run apt-get update, then run this again."
    fi
    [[ -x /usr/sbin/sshd ]] || export LAYERLANE_SSHD=$folder/usr/sbin/sshd
    # Run by root, sshd confines itself to this empty folder.
    ((EUID != 0)) || mkdir -p /run/sshd
}

# Exports LAYERLANE_NVRTC, so that the tests can compile the GPU kernels on a machine without a card.
provide_test_nvrtc() {
    [[ $(uname -m) == x86_64 ]] || return 0
    local folder=$cache_dir/nvrtc
    mkdir -p "$cache_dir"
    grep '^nvidia-cuda-nvrtc==' "$packaging_dir/libtorch-cuda.txt" >"$folder.txt"
    unpack_wheels "$folder.txt" "$folder" "NVRTC, for the tests (90 MB)" ||
        fail "NVRTC could not be downloaded. Check the network and the free space, then run this again."
    export LAYERLANE_NVRTC=$folder/nvidia/cu13/lib
}

# Prints the folder of a virtual environment called $1 with the requirements in the file $2, making it once.
python_environment() {
    local folder
    folder=$cache_dir/$1-$(sha256sum <"$2" | cut -c1-16)
    if [[ ! -e $folder/installed ]]; then
        say "Installing the Python packages in $2"
        { python3 -m venv --clear "$folder" && "$folder/bin/pip" install --disable-pip-version-check --requirement "$2"; } >&2 ||
            fail "They could not be installed. Check the network and the free space, then run this again."
        touch "$folder/installed"
    fi
    printf '%s\n' "$folder"
}

# One compiler for each core, as far as memory allows: one that includes LibTorch takes up to 2 GB.
build_jobs() {
    awk -v cores="$(nproc)" '/^MemAvailable:/ { n = int($2 / 2097152); print (n < 1 ? 1 : n < cores ? n : cores) }' \
        /proc/meminfo
}

# Builds the given targets in build/. Says nothing when they are up to date.
build() {
    install_packages "${build_packages[@]}"
    provide_libtorch
    local settings=("LIBTORCH_DIR:PATH=$LIBTORCH_DIR")
    [[ -n ${LAYERLANE_WERROR:-} ]] && settings+=("LAYERLANE_WERROR:BOOL=$LAYERLANE_WERROR")
    if [[ ! -e build/build.ninja ]] || printf '%s\n' "${settings[@]}" | grep -qvxFf build/CMakeCache.txt; then
        say "Configuring"
        cmake --preset default "${settings[@]/#/-D}" >&2 ||
            fail "CMake could not configure the build. docs/building.md lists what is needed."
    fi
    [[ $(ninja -C build -n "$@" 2>&1) == *"no work to do"* ]] && return
    say "Building (some minutes the first time)"
    cmake --build build --parallel "$(build_jobs)" --target "$@" >&2 ||
        fail "The build failed; the first error above is the cause. If a dependency changed, delete build/ and retry."
}
