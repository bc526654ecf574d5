apiVersion: relapse/v1
kind: Scenario
name: capi-lost-reply-deletes-infrastructure
summary: When the reply to a Machine's create is lost, its MachineSet deletes the infrastructure object that the Machine refers to.
labels: [capi, api-fault]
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

fault:
  - injectAPIFault: {client: cluster-api, kind: loseReply, resource: machines, verb: create, count: 1}
  - patch: {of: *set, merge: {spec: {replicas: 1}}}
  - wait: {of: &machines {apiVersion: cluster.x-k8s.io/v1beta1, kind: Machine}, all: size(objects) == 1, within: 1m}
  - waitQuiet: {client: cluster-api}

remedy:
  - delete: {of: *machines}

expect:
  - name: each Machine has its infrastructure object
    eventually:
      of: *machines
      with: {stubs: {apiVersion: infrastructure.cluster.x-k8s.io/v1beta1, kind: StubMachine}}
      all: objects.all(m, stubs.exists(s, s.metadata.name == m.spec.infrastructureRef.name))
      within: 30s

keep:
  - name: the set has a Machine that stays
    eventually: {of: *machines, all: "size(objects) == 1 && !has(objects[0].metadata.deletionTimestamp)", within: 30s}
