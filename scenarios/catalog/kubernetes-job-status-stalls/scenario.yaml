apiVersion: relapse/v1
kind: Scenario
name: kubernetes-job-status-stalls
summary: While a Job waits to replace failed pods, it reports none as active, so its status is rejected and the failures go uncounted.
incident: https://github.com/kubernetes/kubernetes/issues/139428
labels: [kubernetes, version, other-versions]
subject: kube-controller-manager
needs: [nodes]
# The default version has this bug, so the guarded arm runs on an older one.
kubernetes: {minVersion: 1.28.0, version: 1.30.3}
control:
  kubernetes: {version: 1.34.3}

setup:
  - apply:
      object:
        apiVersion: batch/v1
        kind: Job
        metadata: {name: work}
        spec:
          completionMode: Indexed
          completions: 5
          parallelism: 5
          template:
            metadata:
              # A real pause container runs until it is stopped. This tells a simulated one to.
              annotations: {simulate.relapse/run-for: 24h}
            spec:
              restartPolicy: Never
              containers: [{name: work, image: "registry.k8s.io/pause:3.10.1"}]
  - wait:
      of: &job {apiVersion: batch/v1, kind: Job, name: work}
      each: object.?status.?ready.orValue(0) == 5
      within: node-ready

fault:
  # A deleted pod counts as failed. The status stands still for as long as the
  # back-off lasts, and three failures make that 40s.
  - delete:
      of: {apiVersion: v1, kind: Pod, selector: "batch.kubernetes.io/job-completion-index in (0,1,2)"}

expect:
  - name: the Job counts its three failed pods
    eventually:
      of: *job
      each: object.status.?failed.orValue(0) == 3
      baseline: false
      within: 10s

keep:
  - name: the other two pods run on
    preserved:
      of: {apiVersion: v1, kind: Pod, selector: "batch.kubernetes.io/job-completion-index in (3,4)"}
      value: object.status.phase
