#!/usr/bin/env bash
# Packs the programs in the build folder $1, and all that they need but LibTorch, for a bare machine with a GPU.
set -euo pipefail
root=$(cd "$(dirname "$0")/../.." && pwd)
build=$1
staging=$(mktemp -d)
trap 'rm -rf "$staging"' EXIT
kit=$staging/gpu-kit

mkdir -p "$kit/bin"
for program in layerlane-cli engine_tests; do
    strip -o "$kit/bin/$program" "$build/bin/$program"
done
"$root/packaging/linux/bundle_libraries.sh" "$kit" --for-bare-machine
cp -r "$root/tests/fixtures" "$root/tests/bench" "$kit"
tar -C "$staging" -czf "$build/gpu-kit.tar.gz" gpu-kit
du -h "$build/gpu-kit.tar.gz"
