#!/bin/sh
# Says which change sets have now been merged or reverted. It records nothing.
[ "$1" = 0 ] || exit 0 # a squash is not committed yet
dir=$(git config ledger-hooks.dir) || exit 0
ledger=$(git config ledger-hooks.command)
[ -x "$ledger" ] || ledger=$(command -v ledger) || {
	echo "ledger: not found, so this merge was not scanned. Run 'ledger hooks install' again." >&2
	exit 0
}
"$ledger" integrate scan --quiet --ledger "$dir" --ledger-id "$(git config ledger-hooks.id)" || true
