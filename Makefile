export CGO_ENABLED = 0
# Property tests draw the same cases on every run; set another seed for new ones.
export RAPID_SEED ?= 1

PREFIX ?= $(if $(filter 0,$(shell id -u)),/usr/local,$(HOME)/.local)
PLATFORMS ?= linux/amd64 linux/arm64 darwin/arm64 darwin/amd64
DIST ?= dist

.PHONY: build install dist generate test test-race test-git test-backends test-machines faults fuzz lint bench

build:
	go build -o bin/ ./cmd/...

# Not every shell expands the ~ in PREFIX=~/x.
install: build
	sh packaging/install bin "$(DESTDIR)$(if $(filter ~/%,$(PREFIX)),$(HOME)$(PREFIX:~%=%),$(PREFIX))"

dist:
	sh packaging/dist "$(DIST)" $(PLATFORMS)

# Run this after changing a command or its help; a test checks that it was.
generate:
	go run ./tools/manual reference >docs/commands.md.new
	mv docs/commands.md.new docs/commands.md

# The commands are built inside the tests, out of the test cache's sight.
test:
	go test -count=1 ./...

# The detector needs a C compiler. Some tests start themselves again inside a box, so they are linked statically.
# A nested engine cannot start under it, so CI's scripts run as a user who gets none. Run this as root.
RACE = CGO_ENABLED=1 GORACE=atexit_sleep_ms=0 go test -count=1 -race -tags netgo,osusergo -ldflags '-linkmode=external -extldflags=-static'
test-race:
	$(RACE) ./internal/...
	$(RACE) -run '^TestScripts$$' -parallel 4 ./test/dim ./test/urls
	$(RACE) -run '^TestOrdinaryUser$$/^TestScripts$$' -parallel 4 ./test/ci

# The packages that lean on Git's behaviour, with the Git given as GIT=/path/to/git.
# Its folder may hold other programs, such as curl, which must not come onto PATH.
GIT_FACING = $(wildcard internal/git internal/change internal/place internal/dim/forge internal/dim/project internal/dim/review \
	test/worktrees test/differential test/dim test/workspaces test/formats)
test-git:
	@test -x "$(GIT)" || { echo "name the Git to test with: make test-git GIT=/path/to/git" >&2; exit 1; }
	bin=$$(mktemp -d) && trap 'rm -rf "$$bin"' EXIT && chmod 755 "$$bin" && ln -s "$(abspath $(GIT))" "$$bin/git" && \
		export PATH="$$bin:$$PATH" && git version && go test -count=1 $(GIT_FACING:%=./%/...)

# Tests that need real servers carry the build tag "backends". Those that boot a whole machine under qemu take longest.
MACHINES = ./test/systemd ./test/ship ./test/powercut
BACKENDS = $(filter-out $(MACHINES),$(shell grep -rl '^func TestBackend' ./test | xargs dirname | sort -u))
test-backends:
	bash .ci/install backends
	go test -count=1 -timeout 20m -tags backends -run '^TestBackend' $(BACKENDS)

test-machines:
	bash .ci/install backends
	bash .ci/install machines
	go test -count=1 -timeout 20m -tags backends -run '^TestBackend' $(MACHINES)

# make test runs a sample of these two.
faults:
	go test -count=1 -v -timeout 60m ./test/faults -full
	cd test/differential && go test -count=1 -timeout 60m -full

FUZZTIME ?= 30s
fuzz:
	grep -ro '^func Fuzz[A-Za-z]*' ./internal | while IFS=': ' read -r file _ name; do \
		go test -run '^$$' -fuzz "^$$name$$" -fuzztime $(FUZZTIME) "$$(dirname "$$file")" || exit; done

lint:
	go vet -tags backends ./...
	GOOS=darwin GOARCH=arm64 go build -o /dev/null ./cmd/dabs
	golangci-lint run

# SUITES="boxes network" runs only those.
bench:
	bash .ci/install bench
	go run ./bench $(SUITES)
