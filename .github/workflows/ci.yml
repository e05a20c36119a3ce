name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  make:
    runs-on: ubuntu-latest
    timeout-minutes: 90
    strategy:
      fail-fast: false
      matrix:
        target: [test, compat]
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0  # tests run the first release's plugins
      - uses: actions/setup-python@v5
        with:
          python-version: |
            3.13
            3.12
            3.11
      - run: sudo apt-get update && sudo apt-get install -y xvfb xdotool libosmesa6 libgl1
      # The public demonstrations are not in the repository, so their tests skip here.
      - run: make ${{ matrix.target }}
