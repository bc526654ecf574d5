apiVersion: relapse/v1
kind: Scenario
name: capi-crash-keeps-resized
summary: If Cluster API dies just after it has made a Machine, the MachineSet says that it is resized while that Machine is not ready.
labels: [capi, api-fault]
subject: cluster-api
needs: [cluster-api]
params: {capiVersion: v1.13.6}

setup:
  - apply: {file: ../capi-set-name-selector/cluster.yaml}
  - apply: {file: ../capi-crash-orphans-infrastructure/set.yaml}
  - wait:
      of: &set {apiVersion: cluster.x-k8s.io/v1beta1, kind: MachineSet, name: workers}
      each: object.?status.?conditions.orValue([]).exists(c, c.type == 'Resized' && c.status == 'True')
      within: 1m
  - waitQuiet: {client: cluster-api, for: 2s}

fault:
  - injectAPIFault: {client: cluster-api, kind: crash, resource: machines.cluster.x-k8s.io, verb: create, count: 1}
  - patch: {of: *set, merge: {spec: {replicas: 1}}}
  # The new process has counted the Machine.
  - wait: {of: *set, each: "object.status.?replicas.orValue(0) == 1", within: 2m}

remedy:
  - delete: {of: {apiVersion: cluster.x-k8s.io/v1beta1, kind: Machine}}

expect:
  # No Machine of the stub provider ever gets ready.
  - name: Resized is true only while every replica is ready
    eventually:
      of: *set
      each: >-
        object.status.conditions.exists(c, c.type == 'Resized' && c.status == 'True') ==
        (object.status.?readyReplicas.orValue(0) == object.spec.replicas)
      within: 20s

keep:
  - name: the set has its Machine
    eventually: {of: *set, each: "object.status.?replicas.orValue(0) == object.spec.replicas"}
