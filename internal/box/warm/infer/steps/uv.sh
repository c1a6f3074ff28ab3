need uv
# The cache and the tree are on two filesystems.
export UV_LINK_MODE=copy
sync='uv sync --frozen --compile-bytecode'
# Offline comes first, or it would ask the index about build tools that it already has.
run $sync --offline || run $sync || run $sync --no-install-workspace
hide .venv
hide '*.egg-info'
compilePython
