.PHONY: test-versions

test-versions: export RELAPSE_KUBE_MIRROR = off
test-versions: build ## Replay one bug over six versions of Kubernetes from conda-forge, and upgrade a control plane in place
	bin/relapse run kubernetes-job-never-completes --kubernetes-version 1.30.3,1.31.4,1.32.2,1.32.3,1.33.4,1.34.3 --control never --out $(OUT) | \
		grep 'holds to 1.31.4, breaks from 1.32.2, holds again from 1.33.4$$'
	bin/relapse run kubernetes-upgrade-rolls-statefulset --out $(OUT)
