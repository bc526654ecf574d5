apiVersion: relapse/v1
kind: Scenario
name: capi-machines-leave-selector
summary: A MachineSet replaces each Machine whose labels leave its selector, and goes on owning it, so nothing bounds its Machines.
incident: https://github.com/kubernetes-sigs/cluster-api/issues/14217
labels: [capi, admission]
subject: cluster-api
needs: [cluster-api]
params:
  capiVersion: v1.13.6

setup:
  - apply: {file: ../capi-set-name-selector/cluster.yaml}
  - apply:
      object:
        apiVersion: cluster.x-k8s.io/v1beta1
        kind: MachineSet
        metadata: {name: workers}
        spec:
          clusterName: demo
          replicas: 1
          selector: {matchLabels: {pool: workers}}
          template:
            metadata: {labels: {pool: workers, tier: bronze}}
            spec:
              clusterName: demo
              bootstrap: {dataSecretName: none}
              infrastructureRef: {apiVersion: infrastructure.cluster.x-k8s.io/v1beta1, kind: StubMachineTemplate, name: small}
  - wait:
      of: &selected {apiVersion: cluster.x-k8s.io/v1beta1, kind: Machine, selector: pool=workers}
      all: size(objects) == 1
      within: 1m

guard:
  - apply: {file: policy.yaml}

fault:
  - patch: {of: *selected, merge: {metadata: {labels: {pool: spare}}}}

exercise:
  - patch: {of: *selected, merge: {metadata: {labels: {team: storage}}}}
  - patch:
      of: {apiVersion: cluster.x-k8s.io/v1beta1, kind: MachineSet, name: workers}
      merge: {spec: {template: {metadata: {labels: {tier: gold}}}}}

expect:
  - name: the set owns no more Machines than it asks for
    always:
      of: &machines {apiVersion: cluster.x-k8s.io/v1beta1, kind: Machine}
      all: size(objects.filter(m, m.metadata.?ownerReferences.orValue([]).exists(owner, owner.name == 'workers'))) <= 1
      for: reconcile

keep:
  - name: the first Machine stays
    preserved: {of: *machines, value: has(object.metadata.deletionTimestamp)}
  - name: a Machine still takes a new label, and a changed one from its set's template
    eventually:
      of: *selected
      each: object.metadata.labels.?team.orValue('') == 'storage' && object.metadata.labels.tier == 'gold'
      within: 30s
