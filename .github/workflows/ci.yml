name: CI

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
  check:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      # The wheel is checked on 3.15. The other checks use the version in .python-version.
      - uses: actions/setup-python@v6
        with:
          python-version: "3.15"
      - uses: actions/setup-python@v6
        with:
          python-version-file: .python-version
      - run: .ci/run
