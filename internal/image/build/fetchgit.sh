# Checks out one commit of a repository in the current folder, for ADD.
# It runs in a box, and repository.go sets its variables.
set -eu
umask 022
if ! command -v git >/dev/null; then
	echo "ADD from Git needs git among this machine's system programs: install it" >&2
	exit 1
fi

git init --quiet --template=
git remote add origin "$REMOTE"
if git fetch --quiet --depth=1 origin "+$REF:refs/fetched"; then
	object=$(git rev-parse refs/fetched)
	git update-ref -d refs/fetched
else
	# A plain web server gives only whole histories, and some servers give no commit by its ID.
	echo "trying again with the whole history" >&2
	git fetch --quiet --tags origin
	if ! object=$(git rev-parse --quiet --verify "$REF"); then
		git fetch --quiet origin "$REF"
		object=$(git rev-parse FETCH_HEAD)
	fi
fi
git checkout --quiet --detach "$object"
if [ "$SUBMODULES" = true ]; then
	git submodule --quiet update --init --recursive --depth=1 ||
		git submodule --quiet update --init --recursive
fi
echo "$(git rev-parse HEAD) $object" >"$REPORT"

if [ "$KEEP_GIT_DIR" = true ]; then
	git remote set-url origin "$SHOWN_REMOTE"
	rm -rf .git/FETCH_HEAD .git/logs
else
	find . -name .git -prune -exec rm -rf {} +
fi
