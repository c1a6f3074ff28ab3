need cargo
locked=
[ "$2" != Cargo.lock ] || locked=--locked
# Unlike fetch, this leaves out the crates of other platforms, which the user's cache will not have.
run cargo tree $locked --workspace --depth 0
# The two may choose other features or another profile. If they do not, the second takes no time.
try cargo test $locked --no-run
try cargo build $locked
hide target
