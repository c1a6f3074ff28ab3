package git

import (
	"context"
	"os"
	"slices"
	"strings"
)

// User runs git in dir with all of the user's settings. It is for reading and
// writing those settings, for commands that the user typed, and for use inside
// a box. It must not touch files or refs that a box has written.
func User(dir string) Repo {
	// A surrounding hook or alias sets these, and they would aim git at another repository.
	redirections := []string{
		"GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_NAMESPACE", "GIT_PREFIX",
		"GIT_OBJECT_DIRECTORY", "GIT_ALTERNATE_OBJECT_DIRECTORIES", "GIT_QUARANTINE_PATH",
	}
	return Repo{Dir: dir, inherits: func(name string) bool { return !slices.Contains(redirections, name) }}
}

// Plain runs git in dir with no setting of the user's or the system's. It suits
// work outside any repository, and repositories that Paddock makes.
func Plain(dir string) Repo {
	return Repo{
		Dir:      dir,
		inherits: isBasicVariable,
		env: []string{
			"GIT_CONFIG_GLOBAL=" + os.DevNull, "GIT_CONFIG_NOSYSTEM=1",
			"GIT_NO_REPLACE_OBJECTS=1", "GIT_TERMINAL_PROMPT=0",
			"LANGUAGE=en", // we recognise some of Git's messages
		},
		// Git looks for these two in the home directory and the repository, whatever its settings say.
		config: []string{"core.attributesFile=" + os.DevNull, "core.hooksPath=" + os.DevNull},
	}
}

// Own is Plain for a bare repository that Paddock made and no box can write.
func Own(gitDir string) Repo { return Plain(gitDir).WithEnv("GIT_DIR=" + gitDir) }

func isBasicVariable(name string) bool {
	return name == "GIT_EXEC_PATH" || hasPrefix(name, "GIT_AUTHOR_", "GIT_COMMITTER_", "GIT_TRACE")
}

func hasPrefix(text string, prefixes ...string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(text, prefix) })
}

// Transport is Plain with the user's credentials, proxies and prompts, for
// moving commits between a server and a repository of our own. It keeps those
// settings in a new private file at path, which the caller deletes.
func Transport(ctx context.Context, path string) (Repo, error) {
	all, err := User("").Settings(ctx)
	if err != nil {
		return Repo{}, err
	}
	var allowed []Setting
	for _, s := range all {
		// Git itself takes nothing from the repository around the current directory for a clone.
		if s.Scope != "local" && s.Scope != "worktree" && reachesServer(s.Key) {
			allowed = append(allowed, s.Setting)
		}
	}
	if err := os.WriteFile(path, FormatSettings(allowed), 0o600); err != nil {
		return Repo{}, err
	}
	return Repo{
		inherits: isTransportVariable,
		env:      []string{"GIT_CONFIG_GLOBAL=" + path, "GIT_CONFIG_NOSYSTEM=1", "GIT_NO_REPLACE_OBJECTS=1", "LANGUAGE=en"},
		config:   []string{"core.hooksPath=" + os.DevNull},
	}, nil
}

func reachesServer(key string) bool {
	return hasPrefix(key, "credential.", "http.", "url.", "ssh.", "protocol.", "safe.", "lfs.", "transfer.", "fetch.fsck", "pack.", "gpg.") ||
		OneOf(key, "core.sshcommand core.askpass core.gitproxy core.compression push.gpgsign push.pushoption user.name user.email user.signingkey")
}

func isTransportVariable(name string) bool {
	return isBasicVariable(name) || hasPrefix(name, "GIT_SSH", "GIT_SSL_", "GIT_HTTP_", "GIT_PROXY_", "GIT_LFS_", "GIT_CURL_") ||
		OneOf(name, "GIT_ASKPASS GIT_TERMINAL_PROMPT GIT_ALLOW_PROTOCOL GIT_PROTOCOL_FROM_USER")
}
