name: Nightly fuzzing

on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  fuzz:
    name: ${{ matrix.name }}
    runs-on: ubuntu-latest
    timeout-minutes: 240
    strategy:
      fail-fast: false
      matrix:
        include:
          - name: properties
            # The project's limit for one test suits the short profile only.
            command: pytest fuzz --hypothesis-profile long --timeout 0
          - name: streams
            command: streamkit fuzz --examples 1000000
          - name: sse
            command: python -m fuzz.harnesses sse -max_total_time=600
          - name: scanner
            command: python -m fuzz.harnesses scanner -max_total_time=600
          - name: json
            command: python -m fuzz.harnesses json -max_total_time=600
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: pip install -e '.[dev]'
      - run: ${{ matrix.command }}
      - name: Keep the failing inputs
        if: failure()
        uses: actions/upload-artifact@v6
        with:
          name: findings-${{ matrix.name }}
          path: |
            streamkit-fuzz/
            crash-*
            oom-*
            timeout-*
