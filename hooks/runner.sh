#!/bin/sh
# Installed by `ledger hooks install`. `ledger hooks uninstall` puts back what was here.
# Runs the hook that was here before, then the ledger's, each with the same arguments and input.
hook=$(dirname -- "$0")/@HOOK@
earlier=$hook.before-ledger

# An earlier hook that runs "$0" again means itself.
[ "${LEDGER_EARLIER_HOOK-}" != "$earlier" ] || exec "$earlier" "$@"

run_earlier() {
	first=
	[ -L "$earlier" ] || IFS= read -r first <"$earlier"
	case $first in
	'#!/bin/sh' | '#!/bin/bash' | '#!/usr/bin/env sh' | '#!/usr/bin/env bash')
		# Hook managers find their work through $0, so a shell script keeps its old name.
		LEDGER_EARLIER_HOOK=$earlier ${first#??} -c '. "$LEDGER_EARLIER_HOOK"' "$hook" "$@"
		;;
	*) "$earlier" "$@" ;;
	esac
}

case $hook in
*/pre-push | */pre-receive) input=$(cat) ;;
*) input= ;;
esac
feed() { [ -z "$input" ] || printf '%s\n' "$input"; }

if [ -x "$earlier" ]; then
	feed | run_earlier "$@" || exit
fi
for part in "$hook".ledger-*; do
	[ ! -f "$part" ] || feed | sh "$part" "$@" || exit
done
