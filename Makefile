# `make help` lists the targets. Those that need other programs install them first: see scripts/setup.sh.

PACKAGES ?= ./...
FUZZTIME ?= 15s
SOAK ?= 10m

.PHONY: build setup test lint fuzz demo bench package test-package faults soak clean help

build: ## build build/hookproxy
	CGO_ENABLED=0 go build -trimpath -o build/hookproxy ./cmd/hookproxy

setup: ## install all that the tests and the benchmark need
	@scripts/setup.sh test

test: setup ## run every test, with the race detector [PACKAGES=./hooks/...] [RUN=regexp]
	go test -race -count=1 -timeout=20m $(if $(RUN),-run '$(RUN)') $(PACKAGES)
	@command -v micromamba >/dev/null || echo 'NOT TESTED: MySQL 8.4, Valkey and PHP 7. They are installed by micromamba, which is missing.'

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

package: ## build dist/: static binaries for Linux and macOS, and .deb packages [VERSION=1.2.3] [TARGETS=linux/amd64]
	@VERSION='$(VERSION)' TARGETS='$(TARGETS)' packaging/build.sh

test-package: setup ## install the .deb in a private copy of this system, and by go install, and run pages (needs root)
	go test -tags=long -count=1 -timeout=20m -v -run '^TestInstall' ./integration/ops

faults: setup ## run the fault suite alone, with longer faults and on MySQL 8.4 and Valkey too
	go test -tags=long -race -count=1 -timeout=20m -v -run '^TestFault' ./integration/ops

soak: setup ## run pages for a while, and check that memory, goroutines and descriptors stay flat [SOAK=10m]
	go test -tags=long -count=1 -timeout=0 -v -run '^TestSoak' ./integration/ops -soak=$(SOAK)

clean: ## remove what was built
	rm -rf build dist

help: ## list the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "make %-12s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)
