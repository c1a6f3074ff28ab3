# plant copies one manager's seeds into the cache that it has in this box.
plant() {
	[ -n "$2" ] && mkdir -p "$2" && cp -RPu "$seeds/$1/." "$2" || echo "the downloads of $1 were not taken from your cache"
}

cache=${XDG_CACHE_HOME:-$HOME/.cache}
for kind in $(ls $seeds); do
	case $kind in
	npm) plant npm "${npm_config_cache:-${NPM_CONFIG_CACHE:-$HOME/.npm}}/_cacache" ;;
	pnpm) plant pnpm ~/.local/share/pnpm/store ;;
	yarn) ! has yarn || plant yarn "$(cd / && yarn --offline cache dir | sed 's|/v6$||')" ;;
	berry) plant berry "${YARN_GLOBAL_FOLDER:-$HOME/.yarn/berry}/cache" ;;
	bun) plant bun "${BUN_INSTALL_CACHE_DIR:-${BUN_INSTALL:-$HOME/.bun}/install/cache}" ;;
	uv) plant uv "${UV_CACHE_DIR:-$cache/uv}" ;;
	go) ! has go || plant go "$(cd / && go env GOMODCACHE)/cache/download" ;;
	cargo) plant cargo "${CARGO_HOME:-$HOME/.cargo}/registry" ;;
	maven) plant maven ~/.m2/repository ;;
	gradle) plant gradle "${GRADLE_USER_HOME:-$HOME/.gradle}/wrapper/dists" ;;
	esac
done
