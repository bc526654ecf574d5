apiVersion: relapse/v1
kind: Scenario
name: jobset-deleted-set-starts-pods
summary: While its watch of JobSets lags, the controller makes a deleted JobSet's Jobs again as fast as they are collected, and they start pods.
labels: [jobset, api-fault, slow-build]
subject: jobset
params:
  jobsetVersion: v0.12.0 # or --set jobsetSource=DIR
components:
  - use: jobset

setup:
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
  - wait: {of: &pods {apiVersion: v1, kind: Pod}, all: size(objects) == 2, within: 1m}

# The Jobs still come back, but suspended.
guard:
  - patch: {of: &training {apiVersion: jobset.x-k8s.io/v1alpha2, kind: JobSet, name: training}, merge: {spec: {suspend: true}}}
  - wait: {of: *pods, all: size(objects) == 0, within: 1m}

fault:
  - waitQuiet: {client: jobset}
  - injectAPIFault: {client: jobset, kind: holdWatch, resource: jobsets.jobset.x-k8s.io, duration: 5s}
  - delete: {of: *training}

expect:
  - name: no pod is created for the deleted JobSet
    always:
      of: {writes: kube-controller-manager}
      all: '!objects.exists(write, write.verb == "create" && write.resource == "pods" && write.subresource == "" && write.changed)'
      mayBeEmpty: true
      for: 5s

keep:
  - name: its Jobs go in the end
    eventually: {of: {apiVersion: batch/v1, kind: Job}, all: size(objects) == 0, within: 30s, baseline: false}
