# Runs the tests and builds a wheel on each system. It has not been run yet. `.ci/run` is the full check, on Linux.
name: platforms

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  platform:
    strategy:
      fail-fast: false
      matrix:
        system: [ubuntu-24.04, ubuntu-24.04-arm, macos-15, windows-2025]
    runs-on: ${{ matrix.system }}
    timeout-minutes: 120
    steps:
      # Tests compare text with files, byte for byte.
      - run: git config --global core.autocrlf false
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: rustup update stable

      - name: Build the wheel
        uses: PyO3/maturin-action@v1
        with:
          args: --release --locked --manifest-path engine/python/Cargo.toml --out dist
          manylinux: 2_28
      - uses: actions/upload-artifact@v4
        with:
          name: wheel-${{ matrix.system }}
          path: dist/*.whl

      - name: Test the wheel
        run: |
          python -m pip install "$(ls dist/*.whl)[test]" meshio
          weft devices
          python -m pytest engine/python/tests

      # The wheel brought llvmlite, which gives the Rust tests their fast path too.
      - name: Test the engine
        if: ${{ !cancelled() }}
        env:
          WEFT_PYTHON: python
          # The wheel's build may leave `target` owned by a container's user.
          CARGO_TARGET_DIR: ${{ runner.temp }}/target
        run: |
          WEFT_LLVM="$(python -c 'from llvmlite.binding import ffi; print(ffi.lib._name)')"
          export WEFT_LLVM
          cargo test --locked --features ndarray --no-fail-fast
