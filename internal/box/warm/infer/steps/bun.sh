need bun
run bun install --frozen-lockfile
hide node_modules
