name: Build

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
  linux:
    runs-on: ubuntu-24.04
    container: debian:12
    timeout-minutes: 120
    steps:
      # Without git, the checkout is no repository, and the linters ask it for the files.
      - name: Install git
        run: |
          apt-get update
          apt-get install -y --no-install-recommends ca-certificates git
          git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - uses: actions/checkout@v5
      - uses: actions/cache@v4
        with:
          path: |
            ~/.cache/ccache
            ~/.cache/layerlane/tidy
          key: linux-${{ github.sha }}
          restore-keys: linux-
      - name: Test and lint
        run: .ci/run
      - name: Package
        run: ./run package
      - uses: actions/upload-artifact@v4
        with:
          name: linux
          path: |
            build/packages/*.deb
            build/packages/*.tar.*
          if-no-files-found: error

  windows:
    runs-on: windows-2022
    timeout-minutes: 300
    defaults:
      run:
        # The one that every Windows has.
        shell: powershell
    env:
      # Short, for the sake of Qt's build.
      LAYERLANE_CACHE: C:\ll
      VCPKG_BINARY_SOURCES: clear;files,C:\ll\built,readwrite
    steps:
      - uses: actions/checkout@v5
      - uses: actions/cache/restore@v4
        id: libraries
        with:
          path: C:\ll\built
          key: vcpkg-${{ hashFiles('vcpkg.json') }}-${{ github.run_id }}
          restore-keys: vcpkg-${{ hashFiles('vcpkg.json') }}-
      - name: Install NSIS
        run: choco install nsis --no-progress --yes
      - name: Build
        run: .\run.ps1 build
      # Even after a failure, since Qt takes longer than all the rest.
      - uses: actions/cache/save@v4
        if: ${{ !cancelled() }}
        with:
          path: C:\ll\built
          key: ${{ steps.libraries.outputs.cache-primary-key }}
      - name: Test
        run: .\run.ps1 test
      - name: Package
        run: .\run.ps1 package
      - name: Run what the installer installs
        run: |
          $installer = (Get-Item build\packages\*.exe).FullName
          Start-Process $installer '/S /D=C:\Layerlane' -Wait
          $env:Path = "$env:SystemRoot\System32"
          C:\Layerlane\bin\layerlane-cli.exe run demo
      - uses: actions/upload-artifact@v4
        with:
          name: windows
          path: |
            build/packages/*.exe
            build/packages/*.zip
          if-no-files-found: error
      # The runner has no GPU, so this shows only that the build links and starts without a driver.
      - name: Build with CUDA
        env:
          LAYERLANE_CUDA: "ON"
        run: .\run.ps1 cli run demo

  wine:
    runs-on: ubuntu-24.04
    container: debian:12
    timeout-minutes: 90
    steps:
      - name: Install what the micromamba action needs
        run: |
          apt-get update
          apt-get install -y --no-install-recommends bzip2 ca-certificates
      - uses: actions/checkout@v5
      - uses: mamba-org/setup-micromamba@v2
        with:
          micromamba-binary-path: /usr/local/bin/micromamba
          init-shell: none
      - name: Check under Wine
        run: tests/windows/check_under_wine.sh --compile-all
      - name: Check the packages
        run: tests/windows/check_packages.sh

  powershell:
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v5
      - name: Check run.ps1
        run: tests/windows/check_run_script.sh
