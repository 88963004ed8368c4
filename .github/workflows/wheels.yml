# Builds the Python package's wheels, and tries each on its own system. One wheel serves Python 3.11 and later.
name: Wheels

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  wheel:
    strategy:
      fail-fast: false
      matrix:
        system: [ubuntu-latest, ubuntu-24.04-arm, macos-latest, windows-latest]
    runs-on: ${{ matrix.system }}
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - uses: PyO3/maturin-action@v1
        with:
          args: --release --strip --out dist
          rust-toolchain: stable
          manylinux: "2_28"
      - run: pip install dist/*.whl pandas pytest
      - run: warpstep run programs/05-if-else.sasm
      - run: pytest bindings/python/tests/test_arrays.py bindings/python/tests/test_launches.py
      - uses: actions/upload-artifact@v4
        with:
          name: wheel-${{ matrix.system }}
          path: dist
