.PHONY: bench

BENCH ?= .

bench: build ## Measure the engine against bare baselines, on Linux; BENCH picks by name
	go test $(TAGS) -run '^$$' -bench '$(BENCH)' -benchtime 1x -timeout 1h ./internal/testenv/speed
