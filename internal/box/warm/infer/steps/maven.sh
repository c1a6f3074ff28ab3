if [ -f mvnw ] && [ -f .mvn/wrapper/maven-wrapper.properties ]; then
	[ -x "${JAVA_HOME-}/bin/java" ] || need java
	maven='sh ./mvnw'
else
	need mvn
	maven=mvn
fi
run $maven --batch-mode -Dmaven.compiler.failOnError=false test-compile

# Surefire fetches its runner only when it is about to run tests. It gets a Java that ends at once.
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
mkdir "$scratch/bin"
printf '#!/bin/sh\nexit 1\n' >"$scratch/bin/java"
chmod +x "$scratch/bin/java"
echo "fetching the test runner"
$maven --batch-mode -Djvm="$scratch/bin/java" --fail-never test >/dev/null 2>&1 || true
hide target
