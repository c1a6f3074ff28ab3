# What any agent needs on this project. It is laid over the recipe that a task starts:
#
#   dabs run claude "fix the flaky test"
task:
  # What must pass, on the result of the merge, before a task lands.
  # check: make test

  # Your own programs, shown read-only. The bundled agents bring the common toolchains anyway.
  # tools: [jq]

  # Hosts beyond the agent's API and your package registries. Each asks for your trust once.
  # egress: {allow: [docs.example.com]}

  # Each task gets a free port of this machine for each of these: see dabs tasks.
  # ports: [8080]

  # env: {APP_ENV: test}
  # resources: {memory: 8g}

  # In place of this machine's own system:
  # image: debian:12

# A recipe says what a box is made of and what it may reach.
#
#   dabs recipe dev             a shell in a new box
#   dabs worktrees diff NODE    what was changed there
#   dabs land NODE              keep it
default: dev
recipes:
  dev:
    description: a shell on a checkout of its own

    # shell is this machine's own programs, read-only. To install packages,
    # write a name such as debian:12, or {dockerfile: Dockerfile}.
    image: shell

    # A list of words, or one string for sh -c.
    command: [sh]

    # worktree and copy keep changes apart until you land them.
    # mount hands over the folder itself.
    sources:
      - {worktree: ., path: /work}
      # One build cache for all the boxes. It lies outside the project, so you are asked once:
      # - {mkmount: ~/.cache/dabs-dev, path: /root/.cache}

    # open reaches all that this machine does, but for its own services.
    # Tighter: none, or {allow: [api.example.com, "*.example.org"]}.
    egress: open

    # None of your variables reach the box. Set what it needs:
    # env: {CI: "true"}

    # The box holds a stand-in, and the real key is added on the way to these hosts:
    # secrets:
    #   API_KEY: {from_env: API_KEY, hosts: [api.example.com]}

    # Ports of the box, offered on this machine's loopback:
    # ports: [3000]

    # dabs doctor says whether this machine can enforce limits:
    # resources: {cpus: 2, memory: 4g, pids: 2048}
