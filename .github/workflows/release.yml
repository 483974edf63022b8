name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  build:
    # Where macOS fails, the release goes out without that wheel.
    continue-on-error: ${{ startsWith(matrix.runner, 'macos') }}
    strategy:
      fail-fast: false
      matrix:
        include:
          - {runner: ubuntu-24.04, arguments: --sdist}
          - {runner: ubuntu-24.04-arm, arguments: ""}
          - {runner: macos-15, arguments: ""}
          - {runner: macos-15-intel, arguments: ""}
    runs-on: ${{ matrix.runner }}
    steps:
      - uses: actions/checkout@v6
      - if: runner.os == 'macOS'
        run: rustup default stable && rustup update stable && scripts/test-macos
      - uses: PyO3/maturin-action@v1
        with:
          manylinux: "2_28"
          args: --release --locked --out dist ${{ matrix.arguments }}
      - name: Run Python, a cancel and a terminal program from the wheel
        run: |
          python3 -m venv /tmp/try
          /tmp/try/bin/pip install dist/*.whl
          PATH=/tmp/try/bin:$PATH
          test "$(repld exec '6 * 7')" = 42
          repld exec --timeout 0.5 'while True: pass' || repld cancel | grep stopped
          repld start db -- sqlite3
          test "$(repld exec -s db 'select 6 * 7;')" = 42
          repld stop --all
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.runner }}
          path: dist

  publish:
    needs: build
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          merge-multiple: true
          path: dist
      - run: gh release create "$GITHUB_REF_NAME" dist/* --repo "$GITHUB_REPOSITORY" --generate-notes
        env:
          GH_TOKEN: ${{ github.token }}
