description: OpenCode in a box, on a new Git worktree
image: shell
user: agent
command: [opencode, --auto]
tools:
  - {name: opencode, install: npm install -g opencode-ai}
  - toolchains
sources: [{worktree: ., path: /work}]
egress: {allow: [models.dev, models.opencode.ai, packages]}
env:
  OPENCODE_DISABLE_AUTOUPDATE: "1"
  OPENCODE_DISABLE_LSP_DOWNLOAD: "1"
agent:
  name: opencode
  prompt: ["--prompt=${PROMPT}"]
  resume: [--continue]
  folders: [~/.config/opencode, ~/.local/share/opencode, ~/.local/state/opencode]
  instructions: ~/.config/opencode/AGENTS.md
  copy: [~/.config/opencode/agent*, ~/.config/opencode/command*, ~/.config/opencode/skill*, ~/.config/opencode/themes, ~/.agents/skills]
  settings:
    - file: ~/.config/opencode/opencode.json
      take: &taken [model, small_model, default_agent, agent, command, provider.*.models]
    - file: ~/.config/opencode/opencode.jsonc
      take: *taken
    # With these two it does not fetch its library for plugins, of which the box has none, in every task.
    - file: ~/.config/opencode/package-lock.json
      set: '{"packages": {"": {"dependencies": {"@opencode-ai/plugin": "*"}}}}'
    - file: ~/.config/opencode/node_modules/.keep
      set: nothing to install
    - file: ~/.config/opencode/tui.json
      take: [theme, keybinds]
    - file: ~/.local/state/opencode/model.json
      take: [recent, favorite, variant]
  keys:
    ANTHROPIC_API_KEY: {hosts: [api.anthropic.com], url: ANTHROPIC_BASE_URL}
    OPENAI_API_KEY: {hosts: [api.openai.com], url: OPENAI_BASE_URL}
    GEMINI_API_KEY: {hosts: [generativelanguage.googleapis.com]}
    GOOGLE_GENERATIVE_AI_API_KEY: {hosts: [generativelanguage.googleapis.com]}
    OPENROUTER_API_KEY: {hosts: [openrouter.ai]}
    OPENCODE_API_KEY: {hosts: [opencode.ai]}
  login:
    file: ~/.local/share/opencode/auth.json
    # Without its token, an entry of the type wellknown cannot set a variable in the other boxes.
    take: ["*.type", "*.key", "*.access", "*.refresh", "*.expires", "*.accountId"]
    command: [opencode, auth, login]
    hosts: [opencode.ai, api.anthropic.com, api.openai.com, auth.openai.com, chatgpt.com, generativelanguage.googleapis.com, openrouter.ai]
  background_hosts: [opencode.ai]
  signs:
    screen: {waiting: 'esc dismiss|Permission required', working: esc interrupt, done: 'ctrl\+p commands'}
    quiet: 30s
