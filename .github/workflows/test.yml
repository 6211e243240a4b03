name: Test

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  # The hosted GPU is paravirtual and understates its family, so nothing here asks
  # for one. The suite itself fails on a Mac without a GPU.
  macos:
    strategy:
      fail-fast: false
      matrix:
        # The last is macOS 27, where MLX compiles shaders as Metal 4.1.
        os: [macos-15, macos-26, xcode-27]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: "3.12"
      - run: make setup
      - name: Check, as a user would
        run: .venv/bin/python -m mlx_scatter64 check
      - name: Time the GPU, and each strategy
        if: ${{ !cancelled() }}
        run: |
          .venv/bin/python -m mlx_scatter64 bench --json > bench.json
          .venv/bin/python -m mlx_scatter64 bench --json --strategies > bench-strategies.json
      - uses: actions/upload-artifact@v7
        if: ${{ !cancelled() }}
        with:
          name: bench-${{ matrix.os }}
          path: bench*.json
      - name: Test with Metal's API validation
        if: ${{ !cancelled() }}
        env:
          MTL_DEBUG_LAYER: "1"
          MTL_DEBUG_LAYER_ERROR_MODE: assert
          # Metal reports to the file descriptor, which pytest would swallow.
          PYTEST_ADDOPTS: --capture=sys
        run: make test

  # Shader validation rewrites each kernel, which can lower its limit on threads. So it
  # does not run what users do, and cannot fail the workflow.
  shader-validation:
    runs-on: macos-26
    continue-on-error: true
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: "3.12"
      - run: make test
        env:
          MTL_SHADER_VALIDATION: "1"
          MTL_SHADER_VALIDATION_REPORT_TO_STDERR: "1"
          MTL_SHADER_VALIDATION_ABORT_ON_FAULT: "1"
          PYTEST_ADDOPTS: --capture=sys

  newest-python:
    runs-on: macos-26
    timeout-minutes: 40
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: "3.15"
      - run: make test-quick

  installs:
    strategy:
      fail-fast: false
      matrix:
        os: [macos-15, ubuntu-24.04]
        command: [make packages, make versions]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: "3.11"
      - run: ${{ matrix.command }}

  linux:
    strategy:
      fail-fast: false
      matrix:
        command: [.ci/run, make macos-link, make mutants, make sanitize]
    runs-on: ubuntu-24.04
    timeout-minutes: 180
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: "3.11"
      - run: ${{ matrix.command }}
