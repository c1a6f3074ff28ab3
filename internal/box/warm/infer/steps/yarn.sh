need node
throughCorepack yarn
if ! grep -q '^__metadata:' yarn.lock; then
	run $manager install --frozen-lockfile --prefer-offline --non-interactive
else
	# Yarn 1 hands over to a release in the project. By itself it would misread this lock file.
	case $($manager --version 2>/dev/null) in
	'' | 0.* | 1.*)
		has corepack && grep -q '"packageManager" *: *"yarn@' package.json || skip "yarn 2 or later"
		manager="corepack yarn"
		;;
	esac
	# These versions do not read npm's settings, and could reach no other registry than that one.
	if [ -n "${COREPACK_NPM_REGISTRY-}" ] && [ ! -e ~/.yarnrc.yml ]; then
		printf 'npmRegistryServer: "%s"\n' "$COREPACK_NPM_REGISTRY" >~/.yarnrc.yml
	fi
	export YARN_ENABLE_TELEMETRY=0
	run $manager install --immutable
fi
hide node_modules
