apiVersion: relapse/v1
kind: Scenario
name: kubernetes-job-runs-pod-twice
summary: When its watch of Jobs lags, the Job controller forgets that a pod has succeeded, and runs it again.
incident: https://github.com/kubernetes/kubernetes/issues/130103
labels: [kubernetes, api-fault, version, other-versions]
subject: kube-controller-manager
needs: [nodes, simulated-kubelets]
kubernetes: {minVersion: 1.27.0}
control:
  kubernetes: {version: 1.32.3}

fault:
  # From the status write that records the pod's end.
  - injectAPIFault:
      client: kube-controller-manager
      kind: holdWatch
      resource: jobs
      when: size(object.status.?uncountedTerminatedPods.?succeeded.orValue([])) > 0
      duration: 4s
  - apply:
      object:
        apiVersion: batch/v1
        kind: Job
        metadata: {name: work}
        spec:
          template:
            metadata:
              annotations: {simulate.relapse/run-for: 2s}
            spec:
              restartPolicy: Never
              containers: [{name: work, image: "registry.k8s.io/pause:3.10.1"}]
  - wait:
      of: &job {apiVersion: batch/v1, kind: Job, name: work}
      each: object.?status.?succeeded.orValue(0) > 0
      within: 1m

expect:
  - name: the Job runs one pod
    always: {of: {apiVersion: v1, kind: Pod}, all: size(objects) <= 1, for: 5s}

keep:
  - name: the Job completes
    eventually:
      of: *job
      each: object.status.?conditions.orValue([]).exists(c, c.type == 'Complete' && c.status == 'True')
      within: 30s
