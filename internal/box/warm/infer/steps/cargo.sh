need cargo
locked=
[ "$2" != Cargo.lock ] || locked=--locked
# Unlike fetch, this leaves out the crates of other platforms, which the user's cache will not have.
run cargo tree $locked --workspace --depth 0
# Each of these may choose other features or another profile. If it does not, it takes no time.
try cargo test $locked --no-run
if ! run cargo build $locked --all-targets; then
	try cargo build $locked --all-targets --keep-going
fi
try cargo build $locked
try cargo test $locked --no-run --workspace
hide target
