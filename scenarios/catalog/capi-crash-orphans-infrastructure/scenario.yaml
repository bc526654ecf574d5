apiVersion: relapse/v1
kind: Scenario
name: capi-crash-orphans-infrastructure
summary: If Cluster API dies between making a Machine's infrastructure object and the Machine, that object is left with no Machine.
incident: https://github.com/kubernetes-sigs/cluster-api/pull/13812
labels: [capi, api-fault, version, slow-build]
subject: cluster-api
needs: [cluster-api]
params: {capiVersion: v1.14.2}
control:
  params: {capiVersion: v1.13.6}

setup:
  - apply: {file: ../capi-set-name-selector/cluster.yaml}
  - apply: {file: set.yaml}
  # The controller is at work before any window opens.
  - wait:
      of: &set {apiVersion: cluster.x-k8s.io/v1beta1, kind: MachineSet, name: workers}
      each: object.?status.?selector.orValue('') != ''
      within: 1m

fault:
  - injectAPIFault: {client: cluster-api, kind: crash, resource: stubmachines, verb: create, count: 1}
  - patch: {of: *set, merge: {spec: {replicas: 1}}}
  - wait: {of: &machines {apiVersion: cluster.x-k8s.io/v1beta1, kind: Machine}, all: size(objects) == 1, within: 2m}

expect:
  - name: each infrastructure object belongs to a Machine
    eventually:
      of: {apiVersion: infrastructure.cluster.x-k8s.io/v1beta1, kind: StubMachine}
      with: {machines: *machines}
      all: objects.all(infra, machines.exists(m, m.spec.infrastructureRef.name == infra.metadata.name))
      within: 20s

keep:
  - name: the set has its Machine
    eventually: {of: *machines, all: size(objects) == 1}
