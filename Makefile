# The tests find or install etcd, kube-apiserver, kubectl and helm by themselves.

MODULES   := . bench deploy/controller/monitoring
TESTFLAGS ?=
TOOLS     := $(CURDIR)/.tools/bin

# The linter's cache holds findings with their paths. Shared between checkouts, it reports
# findings from another checkout's files, and misses their nolint comments.
export GOLANGCI_LINT_CACHE := $(CURDIR)/.tools/lint-cache

.PHONY: build check test lint bench compare demo clean

## build: the programs, in bin/
build:
	go build -o bin/ ./cmd/...

## check: the quick loop: go vet, and the tests that need no real API server and no browser
check:
	go vet ./...
	go test $(TESTFLAGS) $$(go list -f '{{.ImportPath}} {{.TestImports}} {{.XTestImports}}' ./... | \
		grep -v -e internal/testing/testserver -e internal/testing/lab -e '/internal/render ' | cut -d ' ' -f 1)

## test: every test, on a real API server; TESTFLAGS=-race adds the race detector
test:
	@scripts/install-chromium.sh
	@status=0; for module in $(MODULES); do \
		(set -x; go -C $$module test -timeout 30m $(TESTFLAGS) ./...) || status=1; \
	done; exit $$status

## lint: tidy go.mod files, go vet, golangci-lint and actionlint
lint:
	@scripts/install-linters.sh "$(TOOLS)"
	@status=0; for module in $(MODULES); do \
		(set -x; cd $$module && go mod tidy -diff && go vet ./... && "$(TOOLS)/golangci-lint" run ./...) || status=1; \
	done; \
	(set -x; cd bench/flux && go mod tidy -diff && "$(TOOLS)/golangci-lint" fmt --diff) || status=1; \
	(set -x; "$(TOOLS)/actionlint" .github/workflows/*.yml) || status=1; \
	exit $$status

## bench: time us beside kubectl, Flux and Helm, and write the table and chart of docs/performance.md
bench:
	go -C bench run . -table ../docs/performance.md -chart ../docs/performance.svg $(BENCHFLAGS)

## compare: put each of those tools through problems of ownership
compare:
	go -C bench run . compare $(BENCHFLAGS)

## demo: three faults and their fixes, and protect, on a local sandbox
demo:
	go build -o bin/ ./cmd/fieldwarden ./cmd/fieldwarden-sandbox ./examples/demo
	bin/demo

clean:
	rm -rf bin dist .tools
