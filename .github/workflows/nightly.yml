# Runs the canary on real AKS in each region, and gates on the merged results.
# It stays idle until the repository has the variables that docs/nightly.md lists.
name: nightly

on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:

permissions:
  contents: read

# A run is never cancelled for a newer one: it has clusters to delete.
concurrency:
  group: nightly
  cancel-in-progress: false

defaults:
  run:
    shell: bash

jobs:
  run:
    if: vars.AZURE_SUBSCRIPTION_ID != ''
    runs-on: ubuntu-latest
    timeout-minutes: 150
    permissions:
      contents: read
      id-token: write
    strategy:
      fail-fast: false
      matrix:
        region: [swedencentral, uksouth, eastus2] # the same as in deploy/gate.yaml
    env:
      AZURE_TOKEN_CREDENTIALS: AzureCLICredential
      RELAPSE_SUBSCRIPTION: ${{ vars.AZURE_SUBSCRIPTION_ID }}
      RELAPSE_OWNER: ${{ github.repository }}
      RELAPSE_REGION: ${{ matrix.region }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-go@v6
        with:
          go-version-file: go.mod
      - run: make build
      - name: Log in to Azure
        uses: azure/login@v3
        with:
          client-id: ${{ vars.AZURE_CLIENT_ID }}
          tenant-id: ${{ vars.AZURE_TENANT_ID }}
          subscription-id: ${{ vars.AZURE_SUBSCRIPTION_ID }}
      - name: Check the subscription
        # The run goes ahead all the same, so that the gate is told why a region failed.
        continue-on-error: true
        run: bin/relapse doctor nodes-pool-canary --target aks
      - name: Run
        timeout-minutes: 90
        # With exec, a cancellation's signal reaches relapse and not just the shell.
        run: >-
          exec bin/relapse run nodes-pool-canary --target aks --repeat 3 --yes
          --seed "$((GITHUB_RUN_NUMBER * 1000))" --meta "commit=$GITHUB_SHA" --out results
      - name: Keep the results
        if: always()
        uses: actions/upload-artifact@v6
        with:
          # A rerun adds to the first attempt's results, and so cannot erase a failure.
          name: results-${{ matrix.region }}-${{ github.run_attempt }}
          path: results
      - name: Log in again, as the first token may have expired
        if: always()
        uses: azure/login@v3
        with:
          client-id: ${{ vars.AZURE_CLIENT_ID }}
          tenant-id: ${{ vars.AZURE_TENANT_ID }}
          subscription-id: ${{ vars.AZURE_SUBSCRIPTION_ID }}
      - name: Clean up after this run
        if: always()
        run: bin/relapse clean
      - name: Clean up after runners that were lost
        if: always() && strategy.job-index == 0
        run: bin/relapse clean --expired

  gate:
    needs: run
    # GitHub counts a skipped job as a pass, so this one runs whatever came of the others.
    if: always() && needs.run.result != 'skipped'
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-go@v6
        with:
          go-version-file: go.mod
      - run: make build
      - uses: actions/download-artifact@v7
        with:
          pattern: results-*
          path: results
      - name: Gate
        run: bin/relapse gate --policy deploy/gate.yaml results -o markdown | tee -a "$GITHUB_STEP_SUMMARY"
      - name: Merge
        if: always()
        run: bin/relapse report results --out report
      - name: Add the report to the job summary
        if: always() && hashFiles('report/report.md') != ''
        run: cat report/report.md >> "$GITHUB_STEP_SUMMARY"
      - name: Keep the report
        if: always()
        uses: actions/upload-artifact@v6
        with:
          name: report-${{ github.run_attempt }}
          path: report
