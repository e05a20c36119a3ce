name: Weekly

on:
  schedule:
    - cron: "17 3 * * 1"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  make:
    runs-on: ubuntu-latest
    container: python:3.11-bookworm  # the ARM run takes its root file system from Debian's sources
    timeout-minutes: 360
    strategy:
      fail-fast: false
      matrix:
        include:
          - target: test-long
          - target: tasks
          - target: clients
            needs_conda: true
          - target: platforms
            needs_conda: true
            packages: wine wine64 qemu-user-static mmdebstrap
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
      - run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - run: apt-get update && apt-get install -y xvfb xdotool libosmesa6 libgl1 ${{ matrix.packages }}
      - if: matrix.needs_conda
        uses: mamba-org/setup-micromamba@v2
      - run: make ${{ matrix.target }}
