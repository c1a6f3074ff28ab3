package controller

import "paddock/internal/sys/environ"

// environment is what a controller keeps of the variables of the command that
// starts it. It serves every later command, so it must inherit nothing else. The list
// is also in docs/projects.md.
func environment(paths Paths) []string {
	kept := environ.Lasting(
		// The way to registries, Gitea and certificate authorities.
		"HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy", "NO_PROXY", "no_proxy",
		// Registry logins, container engines, and the bus over which limits are set.
		"DOCKER_CONFIG", "REGISTRY_AUTH_FILE", "DOCKER_HOST", "DOCKER_CONTEXT", "DBUS_SESSION_BUS_ADDRESS",
		// The controller's own settings.
		"DIM_GITEA_HOST", "DIM_GITEA_PORT", "DIM_GITEA_ADMIN_USERNAME", "DIM_GITEA_ADMIN_PASSWORD", "DIM_GIT_USERNAME", "DIM_GIT_TOKEN",
		"DIM_ADMIN_CONTROLLER_SOCKET", "DIM_CONTROLLER_SOCKET", "DIM_MAX_PUSH_SIZE", "DIM_EXTERNAL_URL_CONFIG", "DIM_CLOUDFLARE_API_BASE",
	)
	return append(kept, "DIM_STATE_ROOT="+paths.Root)
}
