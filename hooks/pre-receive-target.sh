#!/bin/sh
# On a target's host: refuses a push whose commits claim evidence falsely, or lack it where it is required.
id=$(git config ledger-hooks.id) || exit 0
main=$(git rev-parse --quiet --verify HEAD)
commits=$(
	while read -r old new ref; do
		case $ref in refs/heads/ledger) continue ;; refs/heads/* | refs/tags/*) ;; *) continue ;; esac
		case $new in *[!0]*) ;; *) continue ;; esac # a deletion
		case $old in
		# Commits that other branches have are checked again, since evidence can be retracted.
		*[!0]*) git --no-replace-objects rev-list "$new" --not "$old" ${main:+"$main"} -- || exit ;;
		*) git --no-replace-objects rev-list "$new" --not --branches --tags -- || exit ;;
		esac
	done
) || exit
[ -n "$commits" ] || exit 0
if ! git config ledger.require >/dev/null; then
	claim='^[[:blank:]]*Ledger-(Integration|Result|Evidence|Checkpoint):'
	claims=$(echo "$commits" | git --no-replace-objects rev-list --no-walk --stdin -E -i --grep="$claim") || exit
	[ -n "$claims" ] || exit 0
fi
ledger=$(git config ledger-hooks.command)
[ -x "$ledger" ] || ledger=$(command -v ledger) || {
	echo "ledger: not found on the host. Its administrator must run 'ledger hooks install --receive' again." >&2
	exit 1
}
echo "$commits" | "$ledger" check --ledger "$(git config ledger-hooks.dir)" --ledger-id "$id" --stdin
