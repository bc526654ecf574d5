apiVersion: relapse/v1
kind: Scenario
name: kubernetes-job-stays-suspended
summary: A Job that is suspended and resumed stays Suspended in its status, because the API server rejects its new start time.
incident: https://github.com/kubernetes/kubernetes/issues/134521
labels: [kubernetes, version, other-versions]
subject: kube-apiserver
kubernetes: {minVersion: 1.22.0}
control:
  kubernetes: {version: 1.32.3}

setup:
  - apply:
      object:
        apiVersion: batch/v1
        kind: Job
        metadata: {name: work}
        spec:
          template:
            metadata:
              # A real pause container runs until it is stopped. This tells a simulated one to.
              annotations: {simulate.relapse/run-for: 24h}
            spec:
              restartPolicy: Never
              containers: [{name: work, image: "registry.k8s.io/pause:3.10.1"}]
  - wait:
      of: &job {apiVersion: batch/v1, kind: Job, name: work}
      each: object.?status.?active.orValue(0) == 1
      within: 1m

fault:
  - patch: {of: *job, merge: {spec: {suspend: true}}}
  # A start time has whole seconds, and only one that differs is rejected.
  - wait:
      of: *job
      each: object.status.?conditions.orValue([]).exists(c, c.type == 'Suspended' && c.status == 'True')
      within: 1m
      for: 2s
  - patch: {of: *job, merge: {spec: {suspend: false}}}

expect:
  - name: the Job's status says that it runs
    eventually:
      of: *job
      each: >-
        object.status.?active.orValue(0) == 1 &&
        !object.status.?conditions.orValue([]).exists(c, c.type == 'Suspended' && c.status == 'True')
      within: pod-ready
