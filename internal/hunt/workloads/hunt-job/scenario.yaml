apiVersion: relapse/v1
kind: Scenario
name: hunt-job
summary: A Job runs one pod to its end, and is deleted.
subject: kube-controller-manager
needs: [nodes, simulated-kubelets]

exercise:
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
      each: object.?status.?conditions.orValue([]).exists(c, c.type == 'Complete')
      within: 1m
  - delete: {of: *job}
