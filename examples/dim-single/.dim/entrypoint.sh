# Receives TASK ARG... from `dim run`.
set -e
PATH=$HOME/bin:$PATH
case $1 in
test) exec sh test.sh ;;
propose)
	sh test.sh
	exec git push -o review origin "HEAD:refs/heads/${2:?give a branch name}"
	;;
*) exec "$@" ;;
esac
