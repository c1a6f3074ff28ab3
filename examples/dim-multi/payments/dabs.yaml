recipes:
  service:
    image: shell
    command: [python3, serve.py]
    egress: none
    ports: ["8099:8080"]
    sources:
      - {mount: ., path: /work, ro: true}
      - {mount: $SHOP_KEY_FILE, path: /run/key, ro: true}
