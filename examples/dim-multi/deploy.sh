# Runs on the host. It takes no branch as an argument: only main meets the key.
set -e
: "${SHOP_KEY_FILE:?name the file that holds the key}"
release=$HOME/.local/share/shop-payments
url=$(dim repo url shop payments)
git init -q "$release"
cd "$release"
dim x git fetch -q "$url" refs/heads/main
dabs rm payments -y 2>/dev/null || true
git checkout -q --force --detach FETCH_HEAD
dabs recipe service --detach --name payments
echo "deployed $(git log -1 --format='%h %s')"
