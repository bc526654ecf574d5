.PHONY: snapshot test-install bench-start test-kind

GORELEASER ?= go run github.com/goreleaser/goreleaser/v2@v2.17.0

snapshot: ## Build the release archives into dist/
	$(GORELEASER) release --snapshot --clean

test-install: snapshot ## Run the main job after go install, and from this platform's archive
	.ci/test-install go
	.ci/test-install archive

bench-start: ## Time the start of a control plane
	go test -run '^$$' -bench Start -benchtime 10x ./internal/component/controlplane

test-kind: build ## Test the kind target itself; needs Docker or Podman
	RELAPSE_TARGET=kind go test $(TAGS) -p 1 -count 1 -timeout 2h -v -run OnKind ./internal/target ./fixtures/...
	bin/relapse run --target kind internal/target/kind/testdata/partition.yaml --out $(OUT)
