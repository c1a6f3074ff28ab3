recipes:
  fake:
    image: shell
    user: agent
    command: [sh, /fake/agent.sh]
    egress: {allow: [docs.one.test]}
    sources:
      - {worktree: ., path: /work}
      - {mount: $FAKE, path: /fake, ro: true}
    agent:
      prompt: ["--prompt=${PROMPT}"]
      resume: [--continue]
      conversation: ~/.fake/history/*
      folders: [{path: ~/.fake, variable: FAKE_HOME}]
      instructions: ~/.fake/RULES.md
      copy: [~/.fake/*.md, ~/.fake/skills, ~/.shared/skills]
      settings:
        - file: ~/.fake/settings.json
          take: [model, env, profiles.*.effort]
          set: '{"$schema": "s", "welcomed": true, "trusted": {"${PWD}": true}}'
        - file: ~/.fake/config.toml
          when: FAKE_KEY
          set: 'key.end = "${FAKE_KEY: -6}"'
      variables: [FAKE_MODEL]
      keys:
        FAKE_KEY: {hosts: [api.one.test], url: FAKE_URL}
      login:
        file: ~/.fake/login.json
        take: [token]
        command: [sh, /fake/agent.sh, --login]
        hosts: [login.two.test]
      background_hosts: [telemetry.two.test]
      signs:
        title: {working: ^busy, waiting: ^asks, done: ^ready}
