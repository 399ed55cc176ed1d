#!/bin/sh
# Refuses a commit that claims evidence but is not the frozen change. Any other commit starts no Python.
grep -Eiq '^[[:blank:]]*Ledger-(Integration|Result|Evidence|Checkpoint):' "$1" || exit 0
id=$(git config ledger-hooks.id) || exit 0
ledger=$(git config ledger-hooks.command)
[ -x "$ledger" ] || ledger=$(command -v ledger) || {
	echo "ledger: not found, so this commit's evidence is unchecked. Run 'ledger hooks install' again." >&2
	exit 0
}
exec "$ledger" check --ledger "$(git config ledger-hooks.dir)" --ledger-id "$id" --message -- "$1"
