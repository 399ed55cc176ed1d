# Holds each commit that claims evidence to that evidence. Save as .github/workflows/ledger.yml.
#
# It needs two repository variables:
#   LEDGER_TOOL  where pip gets research-ledger, pinned to a commit: git+https://HOST/PATH.git@COMMIT
#   LEDGER_URL   the git URL of the repository that has the ledger branch
name: ledger

on:
  pull_request:
  merge_group:

permissions:
  contents: read

jobs:
  evidence:
    runs-on: ubuntu-latest
    env:
      LEDGER_ID: "PASTE-THE-LEDGER-ID"
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - name: Install the checker
        working-directory: ${{ runner.temp }}
        env:
          LEDGER_TOOL: ${{ vars.LEDGER_TOOL }}
        run: python -m pip install "research-ledger @ ${LEDGER_TOOL:?Set the repository variable LEDGER_TOOL}"
      - name: Fetch the ledger
        env:
          LEDGER_URL: ${{ vars.LEDGER_URL }}
        run: |
          git clone --bare --single-branch --branch ledger -- \
            "${LEDGER_URL:?Set the repository variable LEDGER_URL}" "$RUNNER_TEMP/ledger.git"
      - name: Check the commits
        env:
          BASE: ${{ github.event.pull_request.base.sha || github.event.merge_group.base_sha }}
          HEAD: ${{ github.event.pull_request.head.sha || github.event.merge_group.head_sha }}
        # To require evidence for a path, add: --require PATH
        run: ledger check "$BASE..$HEAD" --ledger "$RUNNER_TEMP/ledger.git" --ledger-id "$LEDGER_ID"
