#!/usr/bin/env bash
# Fills $GPU_CI_HOME (by default .gpu_ci) with the two CPU back ends. Needs Linux, Python 3.11 or later and micromamba.
set -euo pipefail

home=$(realpath -m "${GPU_CI_HOME:-.gpu_ci}")
python=$home/vllm/bin/python
cd "$(dirname "$0")/../.."

if ! command -v micromamba > /dev/null; then
    echo "micromamba is not on the PATH. It is needed to install llama.cpp from conda-forge." >&2
    exit 2
fi

mkdir -p "$home"
scratch=$(mktemp -d "$home/scratch.XXXXXX")
trap 'wait; rm -rf "$scratch"' EXIT

install_llama() {
    [[ -x $home/llama/bin/llama-server ]] ||
        micromamba create --quiet --yes --prefix "$home/llama" --override-channels -c conda-forge 'llama.cpp=9222=cpu*'
}

install_vllm() {
    python3 -m venv "$home/vllm"
    # pip fetches the two large wheels, since only it reads a pip configuration that offers a CPU build of torch.
    # uv unpacks them, several times as fast. vLLM asks for torch 2.14 for its engine; the front end runs on 2.13.
    "$python" -m pip download --quiet --no-deps --dest "$scratch" torch==2.13.0 vllm==0.36.0 &
    local download=$!
    "$python" -m pip install --quiet uv
    wait "$download"
    "$python" gpu_ci/cpu/front_end_requirements.py "$scratch"/vllm-*.whl > "$scratch/requirements.txt"
    # Other packages ask for these two. A marker that never holds drops triton, which needs a GPU.
    printf 'torch @ file://%s\ntriton; sys_platform == "never"\n' "$scratch"/torch-*.whl > "$scratch/overrides.txt"
    local install=("$python" -m uv pip install --quiet --python "$python")
    "${install[@]}" -r "$scratch/requirements.txt" --override "$scratch/overrides.txt" torch gguf==0.19.0 -e .
    "${install[@]}" --no-deps "$scratch"/vllm-*.whl
}

install_llama &
llama=$!
install_vllm
"$python" -m gpu_ci.cpu.make_gguf "$home/smollm2.gguf" &
gguf=$!
"$python" -m gpu_ci.cpu.make_tokenizers "$home/tokenizers"
wait "$gguf"
wait "$llama"
echo "Installed in $home, in $SECONDS s."
