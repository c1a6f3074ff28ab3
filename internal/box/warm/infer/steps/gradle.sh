if [ -f gradlew ] && [ -f gradle/wrapper/gradle-wrapper.jar ]; then
	[ -x "${JAVA_HOME-}/bin/java" ] || need java
	gradle=./gradlew
	[ -x gradlew ] || gradle='sh ./gradlew'
else
	need gradle
	gradle=gradle
fi
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

# Gradle has no task that only fetches, and compiling leaves out what tests need to run.
cat >"$scratch/fetch.gradle" <<'END'
allprojects { project ->
    def fetch = project.task('fetchForWarmStart')
    project.afterEvaluate {
        def wanted = project.configurations.findAll { it.name ==~ /compileClasspath|runtimeClasspath|test(Compile|Runtime)Classpath/ }
        def files = project.files(wanted.collect { configuration ->
            configuration.incoming.artifactView { view ->
                view.componentFilter { it instanceof org.gradle.api.artifacts.component.ModuleComponentIdentifier }
            }.files
        })
        fetch.doLast { files.files }
    }
}
END
run $gradle --no-daemon --console=plain --init-script "$scratch/fetch.gradle" fetchForWarmStart
try $gradle --no-daemon --console=plain --continue testClasses
hide build
hide .gradle
