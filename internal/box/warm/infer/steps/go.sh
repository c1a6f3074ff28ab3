need go
began=$(mktemp)
# Listing fetches just what the packages import, which is all that the user's cache may have. It fails on broken code.
run go list -deps -test -f '{{""}}' ./... || [ -d vendor ] || run go mod download
try go build -o /dev/null ./...
# This compiles and vets as go test does, and runs no test.
try go test -count=1 -exec true ./...
try go vet ./...

# Go touches each entry that it uses, if that is over an hour old. In a task, that would copy
# the file out of the warm layer. So the new entries are dated a month ahead.
now=$(mktemp)
find "$(go env GOCACHE)" -name '*-[ad]' ! -newer "$now" -newer "$began" -exec touch -d "@$(($(date +%s) + 30 * 86400))" {} + || true
rm "$began" "$now"
