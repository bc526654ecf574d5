apiVersion: relapse/v1
kind: Scenario
name: capi-selector-expression-runaway
summary: A MachineSet whose selector has an expression other than an equality makes Machines without end.
labels: [capi, admission]
subject: cluster-api
needs: [cluster-api]
params:
  capiVersion: v1.13.6

setup:
  - apply: {file: ../capi-set-name-selector/cluster.yaml}
  # One value is an equality, and works.
  - apply:
      object:
        apiVersion: cluster.x-k8s.io/v1beta1
        kind: MachineSet
        metadata: {name: sound}
        spec:
          clusterName: demo
          replicas: 1
          selector: {matchExpressions: [{key: pool, operator: In, values: [sound]}]}
          template:
            metadata: {labels: {pool: sound}}
            spec: &machine
              clusterName: demo
              bootstrap: {dataSecretName: none}
              infrastructureRef: {apiVersion: infrastructure.cluster.x-k8s.io/v1beta1, kind: StubMachineTemplate, name: small}
  - wait:
      of: &sound-machines {apiVersion: cluster.x-k8s.io/v1beta1, kind: Machine, selector: pool=sound}
      all: size(objects) == 1
      within: 1m

guard:
  - apply: {file: ../capi-set-name-selector/policy.yaml}

fault:
  - apply:
      object:
        apiVersion: cluster.x-k8s.io/v1beta1
        kind: MachineSet
        metadata: {name: workers}
        spec:
          clusterName: demo
          replicas: 1
          selector: {matchExpressions: [{key: pool, operator: In, values: [workers, spare]}]}
          template:
            metadata: {labels: {pool: workers}}
            spec: *machine
  # The window opens once the set has been refused, or the controller is at work on it.
  - wait:
      of: &machines {apiVersion: cluster.x-k8s.io/v1beta1, kind: Machine, selector: pool=workers}
      with:
        sets: {apiVersion: cluster.x-k8s.io/v1beta1, kind: MachineSet, name: workers}
      all: size(sets) == 0 || size(objects) > 0
      within: 1m

exercise:
  - patch:
      of: {apiVersion: cluster.x-k8s.io/v1beta1, kind: MachineSet, name: sound}
      merge: {spec: {replicas: 2}}

expect:
  - name: at most one Machine
    always:
      of: *machines
      all: size(objects) <= 1
      for: reconcile

keep:
  - name: a set whose expression has one value scales to two Machines
    eventually:
      of: *sound-machines
      all: size(objects) == 2
      within: 30s
