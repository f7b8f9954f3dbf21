name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  ci:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0 # the packaging check installs from this clone
      - uses: actions/cache@v4
        with:
          path: ~/.cache/platform-ci
          key: tools-${{ hashFiles('tests/interop/requirements-lint.txt') }}
            - run: rustup default 1.95
      # One test runs the server as process 1 of a namespace of its own.
      - run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - run: .ci/run
