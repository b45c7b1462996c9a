name: Checks

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

defaults:
  run:
    shell: bash

jobs:
  tests:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { os: ubuntu-24.04, python: "3.11", bin: bin }
          - { os: ubuntu-24.04, python: "3.14", bin: bin }
          - { os: macos-latest, python: "3.13", bin: bin }
          - { os: windows-latest, python: "3.13", bin: Scripts }
    runs-on: ${{ matrix.os }}
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.python }}
      - uses: actions/setup-node@v6
        with:
          node-version: 24
      - name: Let bubblewrap and Chromium make namespaces
        if: runner.os == 'Linux'
        run: sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
      - name: Every check
        if: runner.os == 'Linux'
        run: .ci/run
      - name: Tests
        if: runner.os != 'Linux'
        run: python scripts/test.py
      - name: Types, as this system has them
        if: ${{ !cancelled() && runner.os != 'Linux' }}
        run: .venv/${{ matrix.bin }}/python -m mypy

  executable:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { os: ubuntu-24.04, bin: bin, program: nexus }
          - { os: macos-latest, bin: bin, program: nexus }
          - { os: windows-latest, bin: Scripts, program: nexus.exe }
    runs-on: ${{ matrix.os }}
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      - name: Install tmux, to try the cockpit
        if: runner.os == 'Linux'
        run: sudo apt-get update -qq && sudo apt-get install -y -qq tmux
      - run: python scripts/build_executable.py
      - run: python scripts/test.py --prepare
      - run: .venv/${{ matrix.bin }}/python -m tests.smoke dist/nexus/${{ matrix.program }}
      - uses: actions/upload-artifact@v6
        with:
          name: nexus-${{ runner.os }}-${{ runner.arch }}
          path: dist/nexus-*
          if-no-files-found: error
