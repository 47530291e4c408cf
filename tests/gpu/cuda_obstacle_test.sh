#!/usr/bin/env bash
# Checks what the setup makes of nvidia-smi's answers, before it would download the CUDA libraries.
set -euo pipefail
# shellcheck source=packaging/wheels.sh
source "$(dirname "$0")/../../packaging/wheels.sh"

# $1 is what nvidia-smi prints, and $2 a pattern for the obstacle.
expect() {
    local answer=$1 said
    # shellcheck disable=SC2317  # cuda_obstacle calls it.
    nvidia-smi() { [[ -n $answer ]] && printf '%b\n' "$answer"; }
    said=$(cuda_obstacle)
    [[ $said =~ $2 ]] || fail "For '$answer' it said '$said'."
}

expect '580.65.06, 8.9, NVIDIA GeForce RTX 4090' '^$'
expect '580.65.06, 6.1, Tesla P40\n580.65.06, 12.0, NVIDIA GeForce RTX 5090' '^$'
expect '' '^$'
expect 'Failed to initialize NVML: Driver/library version mismatch' '^$'
expect '535.247.01, 8.6, NVIDIA GeForce RTX 3090' '^The NVIDIA driver is 535.247.01, .* needs 580 or later. docs'
expect '470.256.02' '^The NVIDIA driver is 470.256.02, .* needs 580 or later. docs'
expect '580.65.06, 6.1, Tesla P40' '^Tesla P40 has compute capability 6.1, .* needs 7.5 or higher. docs'
