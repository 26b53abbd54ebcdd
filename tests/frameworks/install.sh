#!/usr/bin/env bash
# Adds Valkey, Codex and opencode to $GPU_CI_HOME (by default .gpu_ci). Needs Linux, micromamba and npm.
set -euo pipefail

home=$(realpath -m "${GPU_CI_HOME:-.gpu_ci}")

npm install --silent --ignore-scripts --no-package-lock --no-audit --no-fund --no-update-notifier \
    --prefix "$home/agents" @openai/codex@0.177.4 opencode-ai@1.19.5
[[ -x $home/valkey/bin/valkey-server ]] ||
    micromamba create --quiet --yes --prefix "$home/valkey" --override-channels -c conda-forge valkey-server
