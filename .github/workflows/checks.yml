name: Checks

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  make:
    name: make ${{ matrix.target }} (Python ${{ matrix.python }})
    runs-on: ubuntu-latest
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        include:
          - {target: lint, python: "3.11"}
          - {target: docs, python: "3.11"}
          - {target: test, python: "3.11"}
          - {target: test, python: "3.13"}
          - {target: test-lowest, python: "3.11"}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
          cache: pip
      - name: Install LaTeX, which the tests of the report's tables need
        if: matrix.target == 'test'
        run: sudo apt-get update && sudo apt-get install --no-install-recommends -y texlive-latex-base
      - run: make ${{ matrix.target }}
