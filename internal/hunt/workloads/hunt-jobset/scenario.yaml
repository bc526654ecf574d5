apiVersion: relapse/v1
kind: Scenario
name: hunt-jobset
summary: A JobSet is made, suspended, resumed and deleted.
subject: jobset
params: {jobsetVersion: v0.12.0}
components:
  - use: jobset

exercise:
  - apply:
      object:
        apiVersion: jobset.x-k8s.io/v1alpha2
        kind: JobSet
        metadata: {name: training}
        spec:
          replicatedJobs:
            - name: workers
              replicas: 2
              template:
                spec:
                  template:
                    spec:
                      containers: [{name: worker, image: "registry.k8s.io/pause:3.10.1"}]
  - wait: &running {of: &pods {apiVersion: v1, kind: Pod}, all: size(objects) == 2, within: 1m}
  - patch: {of: &training {apiVersion: jobset.x-k8s.io/v1alpha2, kind: JobSet, name: training}, merge: {spec: {suspend: true}}}
  - wait: {of: *pods, all: size(objects) == 0, within: 1m}
  - patch: {of: *training, merge: {spec: {suspend: false}}}
  - wait: *running
  - delete: {of: *training}
