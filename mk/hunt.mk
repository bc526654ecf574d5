.PHONY: hunt-planted hunt-record

HUNTS ?= .

hunt-planted: ## Hunt a small operator: find each planted bug, and nothing in the correct one; HUNTS picks by name
	go test $(TAGS) -count 1 -timeout 3h -v ./internal/hunt -run 'TestPlanted/$(HUNTS)' -hunt.long

hunt-record: ## Find known bugs of Kubernetes and Cluster API from workloads with no hint of them; HUNTS picks by name
	go test $(TAGS) -count 1 -timeout 3h -v ./internal/hunt -run 'TestRecord/$(HUNTS)' -hunt.long -hunt.out $(OUT)
