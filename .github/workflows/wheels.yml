name: Wheels

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  # Each wheel compiles the extension for every release of MLX, so each has its own job.
  wheels:
    strategy:
      fail-fast: false
      matrix:
        os: [macos-15, ubuntu-24.04, ubuntu-24.04-arm]
        python: ["10", "11", "12", "13", "14", "15"]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: "3.12"
      - run: python -m pip install cibuildwheel==4.4.0
      - run: python -m cibuildwheel
        env:
          CIBW_BUILD: cp3${{ matrix.python }}-{macosx,manylinux}_*
      - uses: actions/setup-python@v7
        with:
          python-version: 3.${{ matrix.python }}
      - name: Check the wheel outside its container
        if: runner.os == 'Linux'
        working-directory: wheelhouse
        run: |
          python -m pip install ./*.whl
          python -m mlx_scatter64 check
      - uses: actions/upload-artifact@v7
        with:
          name: wheel-${{ matrix.os }}-cp3${{ matrix.python }}
          path: wheelhouse/*.whl
          if-no-files-found: error
