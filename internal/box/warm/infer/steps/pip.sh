isPackage() { [ -f setup.py ] || grep -Eqs '^\[(project|build-system|tool\.poetry)[].]' pyproject.toml; }

set --
for file in requirements.txt requirements[-_]dev.txt requirements[-_]test.txt dev[-_]requirements.txt test[-_]requirements.txt \
	requirements/dev.txt requirements/test.txt; do
	[ ! -f "$file" ] || set -- "$@" -r "$file"
done
# A pyproject.toml may hold only the settings of a linter.
[ $# -gt 0 ] || isPackage || grep -qs '^\[dependency-groups]' pyproject.toml || exit 0

# pip removes nothing, so an earlier environment would keep what the project has dropped.
rm -rf .venv
need python3
run python3 -m venv .venv
export PIP_DISABLE_PIP_VERSION_CHECK=1 PIP_NO_INPUT=1

install() {
	if [ -d $seeds/pip ] && run .venv/bin/pip install --no-index --find-links $seeds/pip "$@"; then
		return
	fi
	run .venv/bin/pip install "$@"
}

# listed prints what pyproject.toml asks for: its "groups" for tests, or the "project" with its extras for tests.
listed() {
	.venv/bin/python - "$1" <<'END'
import sys
try:
    import tomllib
except ImportError:
    from pip._vendor import tomli as tomllib

with open("pyproject.toml", encoding="utf-8-sig") as file:
    settings = tomllib.loads(file.read())
project = settings.get("project", {})
if sys.argv[1] == "groups":
    lists, wanted = settings.get("dependency-groups", {}), []
else:
    lists, wanted = project.get("optional-dependencies", {}), project.get("dependencies", [])
names = ["dev", "test", "tests", "testing"]
for name in names:
    for item in lists.get(name, []):
        if isinstance(item, str):
            wanted.append(item)
        elif item["include-group"] not in names:
            names.append(item["include-group"])
for item in wanted:
    print(item)
END
}

# installListed fails if the list is empty.
installListed() {
	listed "$1" >.venv/wanted.txt && [ -s .venv/wanted.txt ] && install -r .venv/wanted.txt
}

[ $# -eq 0 ] || install "$@"
if isPackage; then
	# An application often cannot be built as a package. Its dependencies will do.
	install -e '.[dev,test,tests,testing]' || installListed project || [ $# -gt 0 ]
fi
if grep -qs '^\[dependency-groups]' pyproject.toml; then
	installListed groups || [ ! -s .venv/wanted.txt ]
fi
rm -f .venv/wanted.txt
hide .venv
hide '*.egg-info'
compilePython
