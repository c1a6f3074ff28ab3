description: Gemini CLI in a box, on a new Git worktree
image: shell
user: agent
command: [gemini, --approval-mode=yolo, --skip-trust]
tools:
  - {name: gemini, install: npm install -g @google/gemini-cli}
  - toolchains
sources: [{worktree: ., path: /work}]
egress: {allow: [generativelanguage.googleapis.com, packages]}
env:
  NO_BROWSER: "true" # so that its login takes a pasted code
agent:
  name: gemini
  prompt: ["--prompt-interactive=${PROMPT}"]
  resume: [--resume, latest]
  conversation: ~/.gemini/tmp/*/chats/session-*
  folders: [~/.gemini]
  instructions: ~/.gemini/GEMINI.md
  copy: [~/.gemini/*.md, ~/.gemini/skills, ~/.gemini/commands, ~/.gemini/agents, ~/.agents/skills]
  settings:
    - file: ~/.gemini/settings.json
      take: [model, modelConfigs, general.vimMode, ui.theme, ui.customThemes, skills]
      set: |
        {"general": {"enableAutoUpdate": false, "enableAutoUpdateNotification": false, "sessionRetention": {"enabled": false}},
         "privacy": {"usageStatisticsEnabled": false}, "ide": {"hasSeenNudge": true},
         "security": {"auth": {"selectedType": "oauth-personal"}}}
    - file: ~/.gemini/settings.json
      when: GEMINI_API_KEY
      set: '{"security": {"auth": {"selectedType": "gemini-api-key"}}}'
  variables: [GEMINI_MODEL, GOOGLE_CLOUD_PROJECT]
  keys:
    GEMINI_API_KEY: {hosts: [generativelanguage.googleapis.com], url: GOOGLE_GEMINI_BASE_URL}
  login:
    file: ~/.gemini/oauth_creds.json
    take: [access_token, refresh_token, id_token, token_type, scope, expiry_date]
    hosts: [oauth2.googleapis.com, www.googleapis.com, cloudcode-pa.googleapis.com]
  background_hosts: [play.googleapis.com]
  # Its title says "Ready" long before it reads keys, so only its prompt counts as done.
  signs:
    title: {waiting: ^✋, working: "^[✦⏲]"}
    screen: {waiting: 'Enter the authorization code|● 1\. Switch to ', done: 'Type your message|Ctrl\+Y'}
    # Its first prompt drops keys. The one that reads them is below its banner, or at the foot of a full screen.
    ready: '(?s:Gemini CLI v.*)\n[ │]+[*>] |\n[ │]+[*>] (.*\n){0,7}.*\z'
    quiet: 30s
