#!/bin/sh
# Studies six switches of the language model in 20 runs, then grades that against a table of every configuration.
# Usage: sh study.sh NEW_FOLDER. It needs `ledger` and `python3`, and writes only in that folder.
set -eu
here=$(cd "$(dirname "$0")" && pwd)
mkdir "${1:?Give a new folder}"
cd "$1"
export LEDGER_KEY="$PWD/key" LEDGER_DIR="$PWD/charlm/.git/ledger"
ledger key new "$LEDGER_KEY"

git init --quiet charlm
cd charlm
cp "$here/evaluate.py" evaluate.py
cp "$here/tunable.py" model.py
git add .
git -c user.name=example -c user.email=example@example.invalid -c commit.gpgsign=false commit --quiet -m "Add the model"
ledger init --as example
# Every run is scored on the same text, so that there is one true table.
ledger objective set bpc --metric bpc --minimize --protect evaluate.py --command "LEDGER_SEED=0 python3 evaluate.py"

new_study() {
    ledger study new --option long_context --option more_smoothing --option witten_bell --option discount \
        --option adapt --option small_alphabet --inactive more_smoothing:witten_bell=on "$@"
}

new_study --budget 20 --title "Which switches matter?"
ledger study run S1

new_study --budget 64 --title "Every configuration"
ledger study run S2 --jobs 2 --json > ../exhaustive.json
ledger study grade S1 --table ../exhaustive.json
