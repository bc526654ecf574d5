TARGET ?= local
FOCUS ?= .
SUITES := $(sort $(dir $(wildcard ./suites/*/*_test.go)))
OUT ?= $(CURDIR)/relapse-out
INCIDENTS := nodes-missing-pool-labels disks-stale-attach-list capi-set-name-selector \
	capi-missing-webhook network-scale-drops-subnets nodes-cilium-startup-taint
# What `make test` plays of the catalog: one scenario of each family, each on the
# default Kubernetes and with no program that is slow to build.
SAMPLE := admission-fail-closed-removed capi-set-name-selector controllers-webhook-tug-of-war \
	disks-held-by-another-instance network-scale-drops-subnets nodes-bootstrap-tolerations \
	workload-pod-killed
SAMPLE_SUITES := $(foreach name,$(SAMPLE),./suites/$(firstword $(subst -, ,$(name))))
RACE := $(wildcard $(addprefix ./internal/experiment/,engine observe judge)) ./internal/cleanup/journal ./fakes/...
GOLANGCI_LINT := github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.15.0
# Without it, a dependency of kubectl's drain helpers doubles the time that linking takes.
TAGS := -tags kustomize_disable_go_plugin_support

.PHONY: help build test test-sample test-race e2e soak uncured vet lint generate
.DEFAULT_GOAL := help

# No test reaches the release download, not even through a program that it builds.
test test-sample test-race: export RELAPSE_KUBE_MIRROR = off

help: ## List the tasks
	@grep -hE '^[a-z0-9-]+:.*## ' $(MAKEFILE_LIST) | sort | awk -F ':.*## ' '{printf "%-16s %s\n", $$1, $$2}'

build: ## Build bin/relapse
	go build $(TAGS) -ldflags='-s -w' -o bin/relapse ./cmd/relapse

test: ## Run the tests, and one scenario of each family; make e2e plays them all
	go test $(TAGS) -vet=off -timeout 60m $$(go list $(TAGS) ./... | grep -v '/suites/')
	@$(MAKE) --no-print-directory test-sample
	@test -d ../shared || { echo 'SKIPPED, since ../shared is absent: the tests on outside data in'; \
		grep -rlE --include='*_test.go' --include='*.txtar' 'sharedtest\.Path|\.\./shared|\[!?shared\]' . | sort | sed 's/^../  /'; }

test-sample: ## Play one scenario of each family through its suite
	go test $(TAGS) -vet=off -timeout 30m $(SAMPLE_SUITES) -ginkgo.label-filter '!slow-build' $(foreach name,$(SAMPLE),-ginkgo.focus ' $(name)$$')

test-race: ## Run the tests of the engine, the checks, the journal and the emulator under the race detector
	go test $(TAGS) -vet=off -race -timeout 60m $(RACE)

e2e: export PATH := $(CURDIR)/bin:$(PATH)
e2e: build ## Play the whole catalog through the Ginkgo suites on TARGET (local, kind, aks, existing); FOCUS picks by name; reports go to OUT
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
