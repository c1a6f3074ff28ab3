if [ -f mvnw ] && [ -f .mvn/wrapper/maven-wrapper.properties ]; then
	[ -x "${JAVA_HOME-}/bin/java" ] || need java
	maven='sh ./mvnw'
else
	need mvn
	maven=mvn
fi
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

# Surefire fetches its runner only when it is about to run tests. It gets a Java that ends at once.
mkdir "$scratch/bin"
printf '#!/bin/sh\nexit 1\n' >"$scratch/bin/java"
chmod +x "$scratch/bin/java"

build() {
	run $maven --batch-mode "$@" -Dmaven.compiler.failOnError=false test-compile || return
	echo "fetching the test runner"
	$maven --batch-mode "$@" -Dmaven.compiler.failOnError=false -Djvm="$scratch/bin/java" --fail-never test >/dev/null 2>&1 || true
}

# With the user's repository as a mirror, Maven copies just what the project uses.
fromSeeds() {
	echo "<settings><mirrors><mirror><id>seeds</id><mirrorOf>*</mirrorOf><url>file://$seeds-maven</url></mirror></mirrors></settings>" >"$scratch/settings.xml"
	status=0
	build --lax-checksums --settings "$scratch/settings.xml" || status=$?
	# Maven would not use a file that came from a repository which it no longer has.
	find ~/.m2/repository \( -name _remote.repositories -o -name '*.lastUpdated' \) -exec grep -l seeds {} + | while IFS= read -r note; do
		rm "$note"
	done
	return $status
}

{ [ -d $seeds-maven ] && fromSeeds; } || build
hide target
