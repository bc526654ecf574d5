.PHONY: test-tutorials

TUTORIALS ?= .

test-tutorials: ## Follow each tutorial, and compare the output with the page; TUTORIALS picks by name
	go test $(TAGS) -count 1 -timeout 1h -v ./cmd/relapse -run 'TestTutorials/$(TUTORIALS)' -tutorials
