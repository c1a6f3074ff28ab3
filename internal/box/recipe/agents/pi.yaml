description: Pi in a box, on a new Git worktree
image: shell
user: agent
command: [pi, --approve, --offline]
tools:
  - {name: pi, install: npm install -g @earendil-works/pi-coding-agent}
  - {name: fd, optional: true} # it would download these
  - {name: rg, optional: true}
  - toolchains
sources: [{worktree: ., path: /work}]
egress: {allow: [packages]}
agent:
  name: pi
  prompt: [--, "${PROMPT}"]
  resume: [--continue]
  conversation: ~/.pi/agent/sessions/*/*.jsonl
  folders: [{path: ~/.pi/agent, variable: PI_CODING_AGENT_DIR}]
  instructions: ~/.pi/agent/AGENTS.md
  copy: [~/.pi/agent/*SYSTEM.md, ~/.pi/agent/skills, ~/.pi/agent/prompts, ~/.pi/agent/themes, ~/.pi/agent/keybindings.json, ~/.agents/skills]
  settings:
    - file: ~/.pi/agent/settings.json
      take: [defaultProvider, defaultModel, defaultThinkingLevel, modelThinkingLevels, thinkingBudgets, enabledModels,
        hideThinkingBlock, compaction, theme, quietStartup, tuiMode]
      set: '{"enableAnalytics": false}'
    - file: ~/.pi/agent/models.json
      when: ANTHROPIC_BASE_URL
      set: '{"providers": {"anthropic": {"baseUrl": "${ANTHROPIC_BASE_URL}"}}}'
    - file: ~/.pi/agent/models.json
      when: OPENAI_BASE_URL
      set: '{"providers": {"openai": {"baseUrl": "${OPENAI_BASE_URL}"}}}'
  keys:
    ANTHROPIC_API_KEY: {hosts: [api.anthropic.com], url: ANTHROPIC_BASE_URL}
    OPENAI_API_KEY: {hosts: [api.openai.com], url: OPENAI_BASE_URL}
    GEMINI_API_KEY: {hosts: [generativelanguage.googleapis.com]}
    OPENROUTER_API_KEY: {hosts: [openrouter.ai]}
  login:
    file: ~/.pi/agent/auth.json
    # An entry's env would set up its provider in the other boxes.
    take: ["*.type", "*.key", "*.access", "*.refresh", "*.expires", "*.accountId", "*.projectId", "*.clientId", "*.scope", "*.scopes"]
    hosts: [api.anthropic.com, api.openai.com, auth.openai.com, chatgpt.com, generativelanguage.googleapis.com, openrouter.ai]
  background_hosts: [pi.dev]
