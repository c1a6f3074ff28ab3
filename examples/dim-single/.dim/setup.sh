# Runs at create, start and update, so it must be safe to repeat.
set -e
mkdir -p "$HOME/bin"
ln -sf "$DIM_PROJECT_ROOT/greet.sh" "$HOME/bin/greet"
echo "installed greet in $DIM_WORKSPACE_NAME"
