.PHONY: test-chart

test-chart: build ## Try the chart that `helm create` writes, with one replica and no budget; all of workload-* but the restart must regress
	rm -rf bin/chart && helm create bin/chart
	! bin/relapse run 'workload-*' --set chart=bin/chart --control never --out $(OUT)
	test "$$(grep -c '"verdict": *"regressed"' $(OUT)/run.json) $$(grep -c '"verdict": *"held"' $(OUT)/run.json)" = '5 1'
