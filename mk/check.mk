.PHONY: bench-check fuzz-check test-check-up

FUZZTIME ?= 30s

bench-check: build ## Time check against jq length, and against ten times the input
	go test $(TAGS) -run '^$$' -bench . -benchtime 1x ./internal/diagnose/audit -relapse $(CURDIR)/bin/relapse

fuzz-check: ## Fuzz the readers of check, for FUZZTIME each
	go test $(TAGS) -run '^$$' -fuzz FuzzParse -fuzztime $(FUZZTIME) ./internal/diagnose/document
	go test $(TAGS) -run '^$$' -fuzz FuzzCheck -fuzztime $(FUZZTIME) ./internal/diagnose/audit

test-check-up: build ## Run check and repair against relapse up, for each incident
	go test $(TAGS) -count 1 -timeout 20m -v -run TestAgainstUp ./internal/diagnose/audit -relapse $(CURDIR)/bin/relapse
