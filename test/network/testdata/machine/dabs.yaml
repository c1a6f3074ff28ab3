recipes:
  box:
    image: shell
    egress: {allow: [named.test]}
    resources: {cpus: 0.5, memory: 48m, pids: 10}
