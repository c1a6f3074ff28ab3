export CGO_ENABLED = 0
# Property tests draw the same cases on every run; set another seed for new ones.
export RAPID_SEED ?= 1

.PHONY: build test test-backends lint bench

build:
	go build -o bin/ ./cmd/...

# The commands are built inside the tests, out of the test cache's sight.
test:
	go test -count=1 ./...

# Tests that need real servers carry the build tag "backends".
test-backends:
	bash .ci/install backends
	go test -count=1 -tags backends -run '^TestBackend' ./test/...

lint:
	go vet -tags backends ./...
	GOOS=darwin GOARCH=arm64 go build -o /dev/null ./cmd/dabs
	golangci-lint run

# SUITES="boxes network" runs only those.
bench:
	bash .ci/install bench
	go run ./bench $(SUITES)
