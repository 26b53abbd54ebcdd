#!/usr/bin/env bash
# Adds vllm-router and Prometheus to $GPU_CI_HOME (by default .gpu_ci). Needs Linux and micromamba.
set -euo pipefail

home=$(realpath -m "${GPU_CI_HOME:-.gpu_ci}")

python3 -m venv "$home/router"
"$home/router/bin/pip" install --quiet vllm-router==0.1.17
[[ -x $home/prometheus/bin/prometheus ]] ||
    micromamba create --quiet --yes --prefix "$home/prometheus" --override-channels -c conda-forge prometheus
