apiVersion: relapse/v1
kind: Scenario
name: kubernetes-job-never-completes
summary: A suspended Job with no completions to make never completes, because the API server rejects its status.
incident: https://github.com/kubernetes/kubernetes/issues/132144
labels: [kubernetes, version, other-versions]
subject: kube-apiserver
control:
  kubernetes: {version: 1.32.3}

setup:
  # The same Job, not suspended, shows that the Job controller is at work.
  - apply:
      object:
        apiVersion: batch/v1
        kind: Job
        metadata: {name: plain}
        spec:
          completions: 0
          template: &template
            spec:
              restartPolicy: Never
              containers: [{name: work, image: "registry.k8s.io/pause:3.10.1"}]
  - wait:
      of: {apiVersion: batch/v1, kind: Job, name: plain}
      each: &complete object.?status.?conditions.orValue([]).exists(c, c.type == 'Complete' && c.status == 'True')
      within: 1m

fault:
  - apply:
      object:
        apiVersion: batch/v1
        kind: Job
        metadata: {name: suspended}
        spec: {suspend: true, completions: 0, template: *template}

expect:
  - name: the suspended Job completes
    eventually:
      of: {apiVersion: batch/v1, kind: Job, name: suspended}
      each: *complete
      baseline: false
      within: pod-ready
