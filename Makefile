# `make help` lists the targets. Those that need other programs install them first: see scripts/setup.sh.

PACKAGES ?= ./...
FUZZTIME ?= 15s

.PHONY: build setup test lint fuzz demo bench clean help

build: ## build build/hookproxy
	CGO_ENABLED=0 go build -trimpath -o build/hookproxy ./cmd/hookproxy

setup: ## install all that the tests and the benchmark need
	@scripts/setup.sh test

test: setup ## run every test, with the race detector [PACKAGES=./hooks/...] [RUN=regexp]
	go test -race -count=1 -timeout=20m $(if $(RUN),-run '$(RUN)') $(PACKAGES)
	@command -v micromamba >/dev/null || echo 'NOT TESTED: MySQL 8.4 and Valkey. They are installed by micromamba, which is missing.'

lint: ## run golangci-lint, go vet and phpcs [PACKAGES=./hooks/...]
	@scripts/setup.sh lint
	go tool -modfile=tools/golangci-lint.mod golangci-lint run $(PACKAGES)
	go vet $(PACKAGES)
	phpcs -q

fuzz: ## run each fuzz target in turn [FUZZTIME=15s] [PACKAGES=./hooks/...]
	@scripts/fuzz.sh $(FUZZTIME) $(PACKAGES)

demo: ## run the same PHP pages directly and through the proxy
	@scripts/setup.sh demo
	@go run ./bench/cmd/demo

bench: setup ## measure the proxy beside its peers [ONLY=regexp] [PROXYSQL=binary] [BENCHFLAGS=-help]
	@go run ./bench/cmd/bench -only '$(ONLY)' -proxysql '$(PROXYSQL)' $(BENCHFLAGS)

clean: ## remove what was built
	rm -rf build dist

help: ## list the targets
	@awk -F ':.*## ' '/^[a-z]+:.*## / { printf "make %-8s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)
