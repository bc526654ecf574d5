apiVersion: relapse/v1
kind: Scenario
name: capi-stale-workers-ready
summary: A Cluster goes on saying that its worker Machines are ready after a MachineSet has made one that is not.
labels: [capi]
subject: cluster-api
needs: [cluster-api]
params: {capiVersion: v1.13.6}

setup:
  - apply: {file: ../capi-set-name-selector/cluster.yaml}
  - apply: {file: ../capi-crash-orphans-infrastructure/set.yaml}
  - wait:
      of: &set {apiVersion: cluster.x-k8s.io/v1beta1, kind: MachineSet, name: workers}
      each: object.?status.?selector.orValue('') != ''
      within: 1m
  # The Cluster's own first reconciles must be over.
  - waitQuiet: {client: cluster-api, for: 3s}

fault:
  - patch: {of: *set, merge: {spec: {replicas: 1}}}
  - wait:
      of: &machines {apiVersion: cluster.x-k8s.io/v1beta2, kind: Machine}
      all: objects.exists(m, m.?status.?conditions.orValue([]).exists(c, c.type == 'Ready'))
      within: 1m

remedy:
  - patch:
      of: &cluster {apiVersion: cluster.x-k8s.io/v1beta2, kind: Cluster, name: demo}
      merge: {metadata: {annotations: {example.com/reconcile: now}}}

expect:
  # No Machine of the stub provider ever gets ready.
  - name: WorkerMachinesReady is true only while there is no Machine
    eventually:
      of: *cluster
      with: {machines: *machines}
      each: >-
        object.status.conditions.exists(c, c.type == 'WorkerMachinesReady' && c.status == 'True') == (size(machines) == 0)
      within: 20s
