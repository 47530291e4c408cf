#!/usr/bin/env bash
# Unpacks the GPU kit on a machine with a card, and runs it there. docs/gpus.md describes it.
set -euo pipefail

usage() {
    cat >&2 <<'USAGE'
usage: run_kit.sh KIT.tar.gz [--simulate] [--results FOLDER] [STEP...]

The steps are check, suites, gpu, gpu_prediction and gpu_budget; by default, all of them. The last three are cases of
./run bench. PYTHON names the Python whose PyTorch 2.11 and accelerate are used, and is python3 by default.
--simulate rehearses on simulated GPUs, with small models, and then LIBTORCH_DIR may stand in for PyTorch.
USAGE
    exit 2
}

[[ -f ${1:-} ]] || usage
archive=$1
shift
python=${PYTHON:-python3}
simulates=false
results=gpu-results
steps=()
while (($#)); do
    case $1 in
    --simulate) simulates=true ;;
    --results) results=${2:?--results needs a folder} && shift ;;
    check | suites | gpu | gpu_prediction | gpu_budget) steps+=("$1") ;;
    *) usage ;;
    esac
    shift
done
((${#steps[@]})) || steps=(check suites gpu gpu_prediction gpu_budget)
results=$(mkdir -p "$results" && cd "$results" && pwd)

# Not under /tmp, which may be RAM: the disk lane and the large models need a disk.
work=$(mktemp -d "${TMPDIR:-/var/tmp}/layerlane-kit-XXXXXX")
trap 'rm -rf "$work"' EXIT
tar -C "$work" -xzf "$archive"
kit=$work/gpu-kit
torch=${LIBTORCH_DIR:-$("$python" -c 'import importlib.util as u; print(u.find_spec("torch").submodule_search_locations[0])')}
libtorch=$kit/lib/layerlane/libtorch-2.11.0
ln -s "$(cd "$torch/.." && pwd)" "$libtorch"
export LAYERLANE_CACHE=$work/cache LAYERLANE_FIXTURES=$kit/fixtures LAYERLANE_CLI=$kit/bin/layerlane-cli
cd "$work"

check() {
    local flags=(--full --json)
    if $simulates; then
        flags+=(--simulate-gpus "1GiB,1GiB")
    else
        local -x LAYERLANE_PYTHON
        LAYERLANE_PYTHON=$(command -v "$python")
    fi
    "$LAYERLANE_CLI" check-gpu "${flags[@]}" >"$results/check.json"
}

suites() {
    # The tests' own search path is that of the machine that built them.
    local -x LD_LIBRARY_PATH=$libtorch/torch/lib:$libtorch/nvidia/cu13/lib:$kit/lib/layerlane/system${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
    local -x LAYERLANE_TEST_GPUS=cuda
    local suite passed=true names=(Alignment Dispatch Placement Streaming)
    if $simulates; then
        # ./run test has run them all on simulated GPUs, so a few are enough to show that the kit can.
        LAYERLANE_TEST_GPUS=simulated
    else
        read -ra names < <("$kit/bin/engine_tests" --list-gpu-suites)
    fi
    for suite in "${names[@]}"; do
        timeout 300 "$kit/bin/engine_tests" "${suite%Test}Test" -silent || passed=false
    done
    $passed
}

bench() {
    local flags=(--folder "$work" --rounds 1)
    $simulates && flags+=(--simulate)
    "$python" -B "$kit/bench/bench.py" "${flags[@]}" "$1"
}

failed=()
for step in "${steps[@]}"; do
    echo "==> $step"
    command=("$step")
    [[ $step == gpu* ]] && command=(bench "$step")
    "${command[@]}" 2>&1 | tee "$results/$step.txt" || failed+=("$step")
done
if ((${#failed[@]})); then
    echo "Failed: ${failed[*]}. The output is in $results." >&2
    exit 1
fi
echo "All steps passed. The output is in $results."
