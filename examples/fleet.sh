#!/usr/bin/env bash
# Six scripted agents research one of the example tasks through a shared remote, with both review gates on.
# Usage: fleet.sh curve|tour|spirals NEW_FOLDER [DURATION]
set -euo pipefail
examples=$(cd "$(dirname "$0")" && pwd)
case ${1:-} in
  curve) aim=(--metric rmse --minimize) ;;
  tour) aim=(--metric length --minimize) ;;
  spirals) aim=(--metric accuracy --maximize) ;;
  *) sed -n '2,3s/^# //p' "$0" >&2; exit 2 ;;
esac
task=$1 budget=${3:-1m}
mkdir -- "${2:?Name a new folder.}"
cd -- "$2"
here=$PWD
unset LEDGER_DIR LEDGER_TOKEN
export LEDGER_KEY=$here/keys/admin

git init --quiet --bare ledger.git
git init --quiet --initial-branch main admin
cp "$examples/tasks/$task"/*.py admin
cd admin
git add .
git -c user.name=admin -c user.email=admin@ledger.invalid -c commit.gpgSign=false commit --quiet -m "Start"
ledger key new "$LEDGER_KEY" >/dev/null
ledger init --as admin --goal "Tune the constants of model.py" >/dev/null
ledger objective set "$task" "${aim[@]}" --command "python3 evaluate.py" --timeout 30s --protect evaluate.py
ledger config set review.hypotheses on -m "Nobody is watching"
ledger config set review.results on -m "Nobody is watching"
ledger remote "$here/ledger.git"

names=(ideator hypothesis-reviewer experimenter-1 experimenter-2 results-reviewer integrator)
for name in "${names[@]}"; do
  ledger key new "$here/keys/$name" >/dev/null
  ledger actor add "$name" --public-key "$here/keys/$name.pub" --role "${name%-[12]}" --agent
done

# A script's background jobs ignore Ctrl-C, so pass it on.
trap 'kill $(jobs -p) 2>/dev/null; wait' INT TERM
for name in "${names[@]}"; do
  git clone --quiet . "$here/$name"
  (
    cd "$here/$name"
    export LEDGER_KEY=$here/keys/$name
    ledger clone "$here/ledger.git" >/dev/null
    exec ledger agent --role "${name%-[12]}" --budget "$budget" --poll 2s --ask-verdict \
      -- python3 "$examples/scripted_agent.py" >"$here/$name.log" 2>&1
  ) &
done
echo "Six agents work for $budget. Their logs are in $here."
wait || true

ledger leaderboard
ledger score
ledger verify
