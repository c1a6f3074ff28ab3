description: Codex in a box, on a new Git worktree
image: shell
user: agent
command: [codex, --dangerously-bypass-approvals-and-sandbox]
tools:
  - {name: codex, install: npm install -g @openai/codex}
  - toolchains
sources: [{worktree: ., path: /work}]
egress: {allow: [api.openai.com, packages]}
agent:
  name: codex
  prompt: [--, "${PROMPT}"]
  resume: [resume, --last]
  conversation: ~/.codex/sessions/*/*/*/*.jsonl
  folders: [{path: ~/.codex, variable: CODEX_HOME}]
  instructions: ~/.codex/AGENTS.md
  # Codex unpacks skills of its own into skills/.system.
  copy: ["~/.codex/skills/[^.]*", ~/.codex/prompts, ~/.agents/skills]
  settings:
    - file: ~/.codex/config.toml
      take: [model, review_model, model_reasoning_*, plan_mode_reasoning_effort, model_verbosity, model_context_window,
        model_auto_compact_token_limit, service_tier, personality, developer_instructions, project_doc_*, notice, tui.theme]
      set: |
        check_for_update_on_startup = false
        cli_auth_credentials_store = "file"
        projects."${PWD}".trust_level = "trusted"
        analytics.enabled = false
        features.plugins = false
        features.apps = false
        features.daemon_auto_start = false
        tui.notification_method = "osc9"
        tui.notification_condition = "always"
    - file: ~/.codex/config.toml
      when: OPENAI_BASE_URL
      set: openai_base_url = "${OPENAI_BASE_URL}"
    - file: ~/.codex/auth.json
      when: CODEX_API_KEY
      set: '{"auth_mode": "apikey", "OPENAI_API_KEY": "${CODEX_API_KEY}"}'
    - file: ~/.codex/auth.json
      when: OPENAI_API_KEY
      set: '{"auth_mode": "apikey", "OPENAI_API_KEY": "${OPENAI_API_KEY}"}'
  keys:
    OPENAI_API_KEY: {hosts: [api.openai.com], url: OPENAI_BASE_URL}
    CODEX_API_KEY: {hosts: [api.openai.com], url: OPENAI_BASE_URL}
  login:
    file: ~/.codex/auth.json
    take: [auth_mode, OPENAI_API_KEY, tokens, last_refresh]
    command: [codex, login, --device-auth] # a browser cannot call back into the box
    hosts: [auth.openai.com, chatgpt.com]
  background_hosts: [raw.githubusercontent.com, chatgpt.com]
  # It speaks OSC 7501, but only its title tells of a question in the middle of a turn.
  signs:
    title: {waiting: Action Required, working: "[⠀-⣿]", done: "."}
    notification: {waiting: "^(Question|Approval requested)", done: "."}
