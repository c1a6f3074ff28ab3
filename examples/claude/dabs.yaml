# Claude Code on a worktree of its own, with an API key that it never holds.
# Copy this file and claude.Dockerfile to the root of your repository, then:
#
#   export ANTHROPIC_API_KEY=...
#   dabs trust
#   dabs recipe claude                    # interactive
#   dabs recipe claude -p 'YOUR TASK'     # unattended
recipes:
  claude:
    description: Claude Code, confined to a worktree and its API
    image: {dockerfile: claude.Dockerfile}
    command: [claude, --dangerously-skip-permissions]
    user: node # Claude Code refuses that flag as root
    keep: true # so that `dabs net` can show where it connected
    env:
      CLAUDE_CONFIG_DIR: /history
      CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1"
    egress:
      allow: [api.anthropic.com] # add the package registries that your build needs
    secrets:
      ANTHROPIC_API_KEY: {from_env: ANTHROPIC_API_KEY, hosts: [api.anthropic.com]}
    sources:
      - {worktree: ., path: /work}
      # The worktree's volume outlives the box, so --worktree with --continue resumes.
      - {mkmount: $PARENT_VOLUME/claude, path: /history}
