TARGET ?= local
FOCUS ?= .
SUITES := $(sort $(dir $(wildcard ./suites/*/*_test.go)))
OUT ?= $(CURDIR)/relapse-out
INCIDENTS := nodes-missing-pool-labels disks-stale-attach-list capi-set-name-selector \
	capi-missing-webhook network-scale-drops-subnets nodes-cilium-startup-taint
GOLANGCI_LINT := github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.15.0
# Without it, a dependency of kubectl's drain helpers doubles the time that linking takes.
TAGS := -tags kustomize_disable_go_plugin_support

.PHONY: help build test e2e soak uncured vet lint generate
.DEFAULT_GOAL := help

help: ## List the tasks
	@grep -hE '^[a-z0-9-]+:.*## ' $(MAKEFILE_LIST) | sort | awk -F ':.*## ' '{printf "%-16s %s\n", $$1, $$2}'

build: ## Build bin/relapse
	go build $(TAGS) -ldflags='-s -w' -o bin/relapse ./cmd/relapse

test: ## Run every test, the Ginkgo suites on the local target included
	go test $(TAGS) -timeout 60m ./...

e2e: ## Run the Ginkgo suites on TARGET (local, kind, aks, existing); FOCUS picks by name; reports go to OUT
	rm -f $(OUT)/run.json
	RELAPSE_TARGET=$(TARGET) RELAPSE_OUT=$(OUT) RELAPSE_MAY_SKIP=true go test $(TAGS) -p 1 -count 1 -timeout 12h -v $(SUITES) -ginkgo.v -ginkgo.focus '$(FOCUS)'
	grep -q '"verdict": *"held"' $(OUT)/run.json || { echo 'no scenario ran'; exit 3; }

soak: build ## Replay the first six incidents 20 times, each with its own seed; all 120 must hold
	bin/relapse run $(INCIDENTS) --repeat 20 --out $(OUT)
	test "$$(grep -c '"verdict": *"held"' $(OUT)/run.json)" = 120

uncured: build ## Take every guard and remedy away; each scenario with a fault must regress
	! bin/relapse run --label-filter '!canary' --guard none --remedy none --control never --out $(OUT)
	grep -q '"verdict"' $(OUT)/run.json && ! grep '"verdict"' $(OUT)/run.json | grep -v '"regressed"'

vet: ## Check the types of all code
	go build $(TAGS) ./...
	go vet $(TAGS) ./...

lint: ## Run gofmt and golangci-lint
	! gofmt -l . | grep .
	CGO_ENABLED=0 GOBIN=$(CURDIR)/bin go install $(GOLANGCI_LINT) && bin/golangci-lint run

generate: ## Write the schemas, the step reference and the catalog page
	go run $(TAGS) ./internal/experiment/reference

include $(wildcard mk/*.mk)
