# build.sh SOURCE DIR clones the checkout as it stands, makes DIR/prefix and
# DIR/dist from the clone, and deletes that.
set -eux
source=$1 dir=$2
chmod 755 "$dir"
git init -q --bare "$dir/origin"
snapshot() { git --git-dir="$dir/origin" --work-tree="$source" -c user.name=Test -c user.email=test@example.invalid "$@"; }
snapshot add -A
snapshot commit -qm Snapshot
git clone -q "file://$dir/origin" "$dir/clone"
make -C "$dir/clone" install PREFIX="$dir/prefix"
# Without -trimpath, the libraries need no second compiling.
DIST_FLAGS= make -C "$dir/clone" dist PLATFORMS=linux/amd64 DIST="$dir/dist"
rm -rf "$dir/clone" "$dir/origin"

cd "$dir/dist"
sha256sum -c SHA256SUMS
test "$(wc -l <SHA256SUMS)" = 2
tar -xzf paddock_*_linux_amd64.tar.gz --strip-components=1
test "$(find bin share -type f | sort)" = "$(cd ../prefix && find bin share -type f | sort)"
bin/dabs version
