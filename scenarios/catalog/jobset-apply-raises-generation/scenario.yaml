apiVersion: relapse/v1
kind: Scenario
name: jobset-apply-raises-generation
summary: Applying a JobSet's spec again, unchanged, raises its generation, so a controller that applies it never comes to rest.
incident: https://github.com/kubernetes-sigs/jobset/issues/926
labels: [jobset, version, slow-build]
subject: jobset
params:
  jobsetVersion: v0.12.0 # the candidate; or --set jobsetSource=DIR
control:
  params: {jobsetVersion: v0.8.0}
components:
  - use: jobset

setup:
  - apply:
      object:
        apiVersion: jobset.x-k8s.io/v1alpha2
        kind: JobSet
        metadata: {name: training}
        spec: &spec
          replicatedJobs:
            - name: workers
              replicas: 1
              template:
                spec:
                  template:
                    spec:
                      containers: [{name: worker, image: busybox}]
  - wait:
      of: {apiVersion: batch/v1, kind: Job}
      all: size(objects) == 1
      within: 1m

# The annotation shows that the apply was made. Metadata is no part of a generation.
fault:
  - apply:
      object:
        apiVersion: jobset.x-k8s.io/v1alpha2
        kind: JobSet
        metadata: {name: training, annotations: {example.com/applied: again}}
        spec: *spec

expect:
  - name: the generation stays at 1
    always:
      of: {apiVersion: jobset.x-k8s.io/v1alpha2, kind: JobSet, name: training}
      all: size(objects) == 1 && objects[0].metadata.generation == 1
      for: 2s
