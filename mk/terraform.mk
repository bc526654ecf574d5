.PHONY: test-terraform

test-terraform: export RELAPSE_KUBE_MIRROR = off
test-terraform: build ## Run OpenTofu by hand, on aks and in the catalog; needs tofu, the azurerm provider and kubectl
	go test $(TAGS) -count 1 -timeout 30m ./cmd/relapse -run TestTerraform -terraform
	bin/relapse run --label-filter terraform --out $(OUT)
