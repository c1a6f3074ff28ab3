# This comes before each script. $1 is the project's folder, and $2 the file that gave it away.
set -eu
cd "$1"
sign=${1#./}/$2
sign=${sign#./}
seeds=/.dabs-seeds

has() { command -v "$1" >/dev/null 2>&1; }

# skip ends the step with the status ExitSkipped.
skip() {
	printf '%s is not set up, as the box has no %s: install it on this machine and list it under the tools of the recipe, or use an image with it\n' "$sign" "$1"
	exit 86
}

need() {
	for tool; do
		has "$tool" || skip "$tool"
	done
}

run() {
	printf '$ %s\n' "$*"
	"$@"
}

# try is for a build. Code that does not compile is the task's to mend, and still needs its dependencies.
try() {
	run "$@" || echo "that failed; the setup goes on"
}

# hide makes the new folders of a name ignore themselves, if the project does not ignore them.
# Only ignored files reach a task, and they do not count as its work.
hide() {
	if has git; then
		git -c core.quotePath=false ls-files --others --exclude-standard --directory --no-empty-directory
	else
		echo "$1/"
	fi | while IFS= read -r folder; do
		case /$folder in
		*/$1/) [ ! -d "$folder" ] || echo '*' >>"$folder.gitignore" ;;
		esac
	done
}

# throughCorepack lets Corepack stand in for a manager that the box lacks, if package.json names its version.
throughCorepack() {
	export COREPACK_ENABLE_DOWNLOAD_PROMPT=0 COREPACK_ENABLE_AUTO_PIN=0
	if has "$1"; then
		manager=$1
	elif has corepack && grep -q "\"packageManager\" *: *\"$1@" package.json; then
		manager="corepack $1"
	else
		skip "$1"
	fi
}

# compilePython saves each task from compiling the project's own modules, if the results are ignored.
compilePython() {
	if has git && git check-ignore -q __pycache__/module.pyc; then
		git ls-files '*.py' | .venv/bin/python -m compileall -qq -i - || true
	fi
}

