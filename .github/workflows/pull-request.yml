name: pull request

on:
  pull_request:

permissions:
  contents: read

concurrency:
  group: pull-request-${{ github.event.pull_request.number }}
  cancel-in-progress: true

jobs:
  check:
    runs-on: ubuntu-latest
    timeout-minutes: 120
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-go@v6
        with:
          go-version-file: go.mod
      - name: Keep the control plane and the controllers that the tests build
        uses: actions/cache@v5
        with:
          path: ~/.cache/relapse
          key: relapse-${{ runner.os }}-${{ hashFiles('go.sum', 'internal/component/**', 'internal/target/world/**') }}
          restore-keys: relapse-${{ runner.os }}-
      - run: .ci/run
