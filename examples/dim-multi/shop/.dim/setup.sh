set -e
for alias in web payments; do
	[ -d "/workspace/$alias" ] || git clone -q "$DIM_GIT_BASE_URL/$alias.git" "/workspace/$alias"
done
