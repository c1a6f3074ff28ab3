# A small agent. It takes a prompt and then a message a line, and runs those that start with !.
title() { printf '\033]0;%s\007' "$1"; }
turn() {
	title busy
	mkdir -p "$FAKE_HOME/history"
	printf '%s\n' "$1" >>"$FAKE_HOME/history/1"
	case $1 in
	'!'*) eval "${1#!}" ;;
	*) printf 'heard: %s\n' "$1" ;;
	esac
	title ready
}
case $1 in
--login)
	echo 'paste the code:'
	read -r code && [ "$code" != wrong ] || exit 7
	echo "{\"token\": \"$code\"}" >"$FAKE_HOME/login.json"
	exit
	;;
--continue) sed 's/^/earlier: /' "$FAKE_HOME/history/1" || exit 9 ;;
--prompt=*) turn "${1#--prompt=}" ;;
-c) eval "$2"; exit ;;
esac
title ready
while read -r message; do turn "$message"; done
