#!/bin/sh
# On a ledger's host: lets only valid events onto the ledger branch.
git config ledger-hooks.guard >/dev/null || exit 0
id=$(git config ledger-hooks.guard-id)
ledger=$(git config ledger-hooks.command)
[ -x "$ledger" ] || ledger=$(command -v ledger) || {
	echo "ledger: not found on the host. Its administrator must run 'ledger hooks install --host' again." >&2
	exit 1
}
exec "$ledger" guard ${id:+--ledger-id "$id"}
