name: GPU

on:
  push:
    branches: [main]
  pull_request:
  schedule:
    - cron: "43 3 * * *"
  workflow_dispatch:
    inputs:
      models:
        description: Names from gpu_ci/models.py, as a JSON list
        default: '["gemma", "qwen", "mistral"]'
      accept:
        description: Tolerate failing contracts. On main, this run becomes the baseline.
        type: boolean
        default: false

permissions:
  contents: read
  actions: read

concurrency:
  group: gpu-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

jobs:
  model:
    # A fork's code must never reach the runner. Without a runner, jobs would wait in the queue for a day.
    if: >-
      vars.GPU_RUNNER == 'true' &&
      (github.event_name != 'pull_request' || github.event.pull_request.head.repo.full_name == github.repository)
    runs-on: [self-hosted, linux, gpu]
    timeout-minutes: 180
    strategy:
      fail-fast: false
      max-parallel: 1
      matrix:
        model: >-
          ${{ fromJSON(inputs.models || github.event_name == 'schedule' && '["gemma", "qwen", "mistral"]'
          || '["gemma-small", "qwen-small", "mistral-small"]') }}
    env:
      MODEL: ${{ matrix.model }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: python -m venv .venv && .venv/bin/pip install -e '.[gpu]'
      - name: Fetch the last good results from main
        if: ${{ !inputs.accept }}
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          # A fork's branch can be called main too.
          run=$(gh api "repos/$GITHUB_REPOSITORY/actions/artifacts?name=baseline-$MODEL" --jq '
            [.artifacts[] | select(.expired | not) | .workflow_run
             | select(.head_branch == "main" and .head_repository_id == .repository_id) | .id] | max // empty')
          if [[ -n $run ]]; then gh run download "$run" --name "baseline-$MODEL" --dir baseline; fi
      - name: Check, bench and fuzz
        env:
          HF_TOKEN: ${{ secrets.HF_TOKEN }}
          ACCEPT: ${{ inputs.accept }}
        run: |
          options=(--out results --seed "$GITHUB_RUN_NUMBER")
          if [[ -d baseline ]]; then options+=(--baseline baseline); fi
          if [[ $ACCEPT == true ]]; then options+=(--harness-only); fi
          source .venv/bin/activate
          # With exec, a cancellation's signal reaches the launcher, which stops the server.
          exec python -m gpu_ci "$MODEL" "${options[@]}"
      - name: Publish the summary
        if: ${{ always() && hashFiles('results/summary.md') != '' }}
        run: cat results/summary.md >> "$GITHUB_STEP_SUMMARY"
      - name: Keep logs, recordings and reports
        if: always()
        uses: actions/upload-artifact@v6
        with:
          name: results-${{ matrix.model }}
          path: results/
          overwrite: true
      - name: Keep the baseline
        if: github.ref == 'refs/heads/main'
        uses: actions/upload-artifact@v6
        with:
          name: baseline-${{ matrix.model }}
          path: results/*/check.json
          overwrite: true
