# The bundled recipe claude needs no file: it runs the client that you have installed.
# This one takes the client from an image, for a Mac, a server or a pinned version.
# Copy this file and claude.Dockerfile to the root of your repository, then:
#
#   dabs trust
#   dabs run claude 'YOUR TASK'
recipes:
  claude:
    extends: claude
    description: Claude Code from an image, on a new Git worktree
    image: {dockerfile: claude.Dockerfile}
    tools: []
    user: node
