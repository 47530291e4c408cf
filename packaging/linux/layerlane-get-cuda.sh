#!/usr/bin/env bash
# Adds LibTorch's CUDA half and NVIDIA's libraries to this installation of Layerlane.
set -euo pipefail

prefix=$(cd "$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")/.." && pwd)
folder="$prefix/@LAYERLANE_LIBTORCH_FOLDER@"
# shellcheck source=packaging/wheels.sh
source "$prefix/lib/layerlane/wheels.sh"

if (($#)); then
    echo "Downloads the CUDA libraries (2.6 GB) into $folder. It takes no arguments."
    [[ $1 == -h || $1 == --help ]]
    exit
fi
obstacle=$(cuda_obstacle)
[[ -z $obstacle ]] || fail "Nothing was downloaded. $obstacle"
[[ -w $folder ]] || fail "Cannot write to $folder. Run this with sudo."
{ python3 -m pip --version && command -v unzip; } >/dev/null 2>&1 || fail "This needs pip and unzip. Install python3-pip and unzip."
umask 022
unpack_wheels "$prefix/lib/layerlane/cuda.txt" "$folder" "the CUDA libraries (2.6 GB)" \
    'torch/lib/*cuda*' 'torch/lib/*nvrtc*' 'torch/lib/*nvshmem*'
say "Done. Now run layerlane-cli check-gpu."
