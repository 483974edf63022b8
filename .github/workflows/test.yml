name: Test

on:
  push:
    branches: ["**"]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  linux:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    # scripts/setup installs Debian's packages. The sandbox's tests make namespaces and mounts.
    container:
      image: rust:1.100
      options: --init --privileged --shm-size 2g
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-node@v6
        with:
          node-version: 26
      - name: Let ordinary users make namespaces, which Ubuntu's kernel denies
        run: echo 0 >/proc/sys/kernel/apparmor_restrict_unprivileged_userns
      - run: scripts/test

  macos:
    runs-on: macos-15
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v6
      - run: rustup default stable && rustup update stable
      - run: scripts/test-macos
