description: Claude Code in a box, on a new Git worktree
image: shell
user: agent # it refuses to skip permissions as root
command: [claude, --dangerously-skip-permissions]
tools:
  - {name: claude, install: npm install -g @anthropic-ai/claude-code}
  - toolchains
sources: [{worktree: ., path: /work}]
egress: {allow: [api.anthropic.com, packages]}
env:
  CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1"
  CLAUDE_CODE_DISABLE_OFFICIAL_MARKETPLACE_AUTOINSTALL: "1"
  DISABLE_INSTALLATION_CHECKS: "1"
  ENABLE_CLAUDEAI_MCP_SERVERS: "false" # the connectors of your account
agent:
  name: claude
  prompt: [--, "${PROMPT}"]
  resume: [--continue]
  conversation: ~/.claude/projects/*/*.jsonl
  folders: [{path: ~/.claude, variable: CLAUDE_CONFIG_DIR}]
  instructions: ~/.claude/CLAUDE.md
  copy: [~/.claude/*.md, ~/.claude/rules, ~/.claude/skills, ~/.claude/commands, ~/.claude/agents, ~/.claude/output-styles, ~/.claude/keybindings.json]
  settings:
    - file: ~/.claude/.claude.json
      set: |
        {"hasCompletedOnboarding": true, "projects": {"${PWD}": {
          "hasTrustDialogAccepted": true, "hasClaudeMdExternalIncludesApproved": true, "hasClaudeMdExternalIncludesWarningShown": true}}}
    - file: ~/.claude/.claude.json
      when: ANTHROPIC_API_KEY
      set: '{"customApiKeyResponses": {"approved": ["${ANTHROPIC_API_KEY: -20}"], "rejected": []}}'
    - file: ~/.claude/settings.json
      take: [model, fallbackModel, effortLevel, alwaysThinkingEnabled, outputStyle, language, theme, editorMode, tui,
        attribution, includeCoAuthoredBy, permissions.deny, env.ANTHROPIC_*MODEL, env.CLAUDE_CODE_SUBAGENT_MODEL, env.MAX_THINKING_TOKENS]
      # A conversation lasts as long as its task.
      set: '{"skipDangerousModePermissionPrompt": true, "enableAllProjectMcpServers": true, "cleanupPeriodDays": 3650}'
  variables: [ANTHROPIC_MODEL, ANTHROPIC_DEFAULT_OPUS_MODEL, ANTHROPIC_DEFAULT_SONNET_MODEL, ANTHROPIC_DEFAULT_HAIKU_MODEL,
    CLAUDE_CODE_SUBAGENT_MODEL, CLAUDE_CODE_EFFORT_LEVEL, MAX_THINKING_TOKENS]
  keys:
    ANTHROPIC_API_KEY: {hosts: [api.anthropic.com], url: ANTHROPIC_BASE_URL}
    ANTHROPIC_AUTH_TOKEN: {hosts: [api.anthropic.com], url: ANTHROPIC_BASE_URL}
    CLAUDE_CODE_OAUTH_TOKEN: {hosts: [api.anthropic.com], url: ANTHROPIC_BASE_URL}
  login:
    file: ~/.claude/.credentials.json
    take: [claudeAiOauth]
    command: [claude, auth, login]
    hosts: [claude.ai, claude.com]
  background_hosts: [anthropic.com, claude.ai, claude.com]
