#!/bin/sh
# Checks the commits that a push adds. If none claims evidence and no path requires it, no Python starts.
id=$(git config ledger-hooks.id) || exit 0
commits=$(
	while read -r _ new ref old; do
		case $ref in refs/heads/ledger) continue ;; refs/heads/* | refs/tags/*) ;; *) continue ;; esac
		case $new in *[!0]*) ;; *) continue ;; esac # a deletion
		if git cat-file -e "$old" 2>/dev/null; then
			# Commits that other branches have are checked again, since evidence can be retracted.
			for name in HEAD main master; do
				main=$(git rev-parse --quiet --verify "refs/remotes/$1/$name") && break
			done
			git --no-replace-objects rev-list "$new" --not "$old" ${main:+"$main"} -- || exit
		else
			git --no-replace-objects rev-list "$new" --not --remotes -- || exit
		fi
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
	echo "ledger: not found, so this push is unchecked. Run 'ledger hooks install' again." >&2
	exit 0
}
echo "$commits" | "$ledger" check --ledger "$(git config ledger-hooks.dir)" --ledger-id "$id" --stdin
