# shellcheck shell=bash
# Takes C++ libraries out of Python wheels. Prints to standard error only.

say() { printf '==> %s\n' "$*" >&2; }

fail() {
    printf 'error: %s\n' "$*" >&2
    exit 1
}

# Prints why the pinned LibTorch could not use this computer's NVIDIA cards. Prints nothing if it can use one, or if
# nvidia-smi does not tell. core/device/cuda/requirements.cpp has the same figures.
cuda_obstacle() {
    local -x PATH=$PATH:/usr/lib/wsl/lib
    # Drivers before 510 do not know the second question.
    { nvidia-smi --query-gpu=driver_version,compute_cap,name --format=csv,noheader ||
        nvidia-smi --query-gpu=driver_version --format=csv,noheader || true; } 2>/dev/null | awk -F ', ' '
        $1 ~ /^[0-9]+[.][0-9.]+$/ {
            driver = $1
            if ($2 ~ /^[0-9]/ && $2 + 0 < 7.5) old = $3 " has compute capability " $2; else suits = 1
        }
        END {
            if (driver == "") exit
            if (driver + 0 < 580) printf "The NVIDIA driver is %s, and the pinned LibTorch needs 580 or later. ", driver
            if (!suits) printf "%s, and the pinned LibTorch needs 7.5 or higher. ", old
            if (driver + 0 < 580 || !suits) print "docs/gpus.md says what to do, under \"Older drivers and cards\"."
        }'
}

# Unpacks the wheels pinned in the file $1 into the folder $2, once, with their licences. $3 says what they are, and
# the other arguments match what is wanted of PyTorch's.
unpack_wheels() (
    local pins=$1 into=$2 size=$3 stamp wheel
    stamp=$into/.unpacked-$({ grep -v '^#' "$pins" && echo "${@:4}"; } | sha256sum | cut -c1-16)
    [[ -e $stamp ]] && return
    mkdir -p "$into/notices" || fail "Cannot create $into. Set LAYERLANE_CACHE to a folder that you can write to."
    exec 9>"$into/.lock"
    flock 9
    [[ -e $stamp ]] && return

    say "Downloading $size into $into"
    # Only C++ libraries are taken from the wheels, so the Python version is arbitrary.
    python3 -m pip download --disable-pip-version-check --no-cache-dir --no-deps --require-hashes \
        --only-binary :all: --python-version 3.11 --implementation cp \
        --platform manylinux_2_28_x86_64 --platform manylinux_2_27_x86_64 --platform manylinux_2_25_x86_64 \
        --platform manylinux_2_18_x86_64 --platform manylinux2014_x86_64 \
        --dest "$into/wheels" --requirement "$pins" >&2 ||
        fail "The download failed. Check the network and the free space, then run this again."
    for wheel in "$into"/wheels/*.whl; do
        local name=${wheel##*/} parts=('nvidia/*')
        say "Unpacking $name"
        [[ $name == torch-* ]] && parts=("${@:4}")
        unzip -q -o "$wheel" "${parts[@]}" -d "$into" ||
            fail "Cannot unpack $wheel. Free some space in $into, then run this again."
        # A pattern that matches nothing is an error to unzip, and few wheels have both.
        unzip -qq -o -j -C "$wheel" '*.dist-info/*license*' '*.dist-info/*notice*' -d "$into/notices/${name%%-*}" 2>/dev/null || true
    done
    rm -r "$into/wheels"
    touch "$stamp"
)
