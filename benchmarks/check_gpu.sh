#!/usr/bin/env bash
# Builds fscal for this machine's GPU, then runs the benchmarks, the GPU tests and compute-sanitizer.
# Needs the CUDA toolkit, and CUDA builds of torch and torchvision.
# Usage: benchmarks/check_gpu.sh [RESULTS_FOLDER]
set -euo pipefail
results=$(realpath -m "${1:-$(dirname "$0")/../results/gpu}")
cd "$(dirname "$0")/.."

for tool in nvcc compute-sanitizer; do
  command -v "$tool" >/dev/null || { echo "error: $tool is not on the PATH" >&2; exit 1; }
done
TORCH_CUDA_ARCH_LIST=$(python -c '
import importlib.util, sys, torch
if not torch.cuda.is_available():
    sys.exit("error: torch sees no GPU")
if not importlib.util.find_spec("torchvision"):
    sys.exit("error: the targets are ratios over torchvision; install the one that matches this torch")
print(*{"%d.%d" % torch.cuda.get_device_capability(i) for i in range(torch.cuda.device_count())})')
export TORCH_CUDA_ARCH_LIST
export NVCC_APPEND_FLAGS="${NVCC_APPEND_FLAGS:-} -lineinfo"  # so that the sanitizer names source lines
unset FSCAL_CUDA

python -m pip install --quiet "setuptools>=77" pybind11 ninja pytest hypothesis
python setup.py --quiet build_ext --inplace
python -c 'import sys, fscal.ops; sys.exit(fscal.ops.build_info().cuda_problem)'

mkdir -p "$results"
rm -f "$results/failed"
step() {
  local name=$1 start=$SECONDS
  shift
  "$@" >"$results/$name.log" 2>&1 || echo "$name" >>"$results/failed"
  printf '== %s, %d s\n%s\n' "$name" $((SECONDS - start)) "$(<"$results/$name.log")"
}

# The benchmarks need the GPU to themselves. The checks then share it.
for name in nms pooling similarity; do
  step "$name" python "benchmarks/${name}_speed.py" --device cuda --json "$results/$name.json"
done
step compiled python benchmarks/similarity_speed.py --device cuda --compile --only "R = 300"
step network python benchmarks/network_speed.py --device cuda --seconds 1

step tests python -m pytest -q tests/ops -k "(cuda or gpu) and not on_host" &
step training python -m pytest -q tests/network tests/training -k cuda &

# Without torch's cache of blocks, and with padding, an overrun cannot hide inside a neighbouring tensor.
# The timeout lets Python import torch and collect the tests before its first CUDA call.
sanitize() {
  step "$1" env PYTORCH_NO_CUDA_MEMORY_CACHING=1 compute-sanitizer --tool "$@" --error-exitcode 1 \
    --launch-timeout 300 --kernel-name kns=fscal \
    python -m pytest -q tests/ops -k "gpu_agrees or (cuda and (empty_input or strides or many_wide))"
}
# torch and fscal check every call's status themselves, and some of torch's calls are expected to fail.
sanitize memcheck --padding 32 --report-api-errors no --kernel-name kns=cub &
sanitize racecheck &
sanitize synccheck &
wait

if [[ -e $results/failed ]]; then
  echo "error: $(xargs <"$results/failed") failed; the logs are in $results" >&2
  exit 1
fi
echo "All checks passed. Logs and figures are in $results"
