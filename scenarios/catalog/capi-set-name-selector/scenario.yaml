apiVersion: relapse/v1
kind: Scenario
name: capi-set-name-selector
summary: A MachineSet whose selector names another set makes Machines without end.
incident: https://github.com/kubernetes-sigs/cluster-api/issues/12156
labels: [capi, admission]
subject: cluster-api
needs: [cluster-api]
params:
  capiVersion: v1.13.6
  window: reconcile
control:
  params:
    window: 1m # it ends at the damage, however busy the machine

setup:
  - apply: {file: cluster.yaml}
  # Sound and empty, for the update below.
  - apply:
      object:
        apiVersion: cluster.x-k8s.io/v1beta1
        kind: MachineSet
        metadata: {name: idle}
        spec:
          clusterName: demo
          replicas: 0
          selector: {matchLabels: {cluster.x-k8s.io/set-name: idle}}
          template:
            metadata: {labels: {cluster.x-k8s.io/set-name: idle}}
            spec: &machine
              clusterName: demo
              bootstrap: {dataSecretName: none}
              infrastructureRef: {apiVersion: infrastructure.cluster.x-k8s.io/v1beta1, kind: StubMachineTemplate, name: small}
  # The controller is at work before any window opens.
  - wait:
      of: {apiVersion: cluster.x-k8s.io/v1beta1, kind: MachineSet, name: idle}
      each: object.?status.?selector.orValue('') != ''
      within: 1m

guard:
  - apply: {file: policy.yaml}

fault:
  - apply:
      object:
        apiVersion: cluster.x-k8s.io/v1beta1
        kind: MachineSet
        metadata: {name: workers}
        spec: &misnamed
          clusterName: demo
          replicas: 1
          selector: {matchLabels: {cluster.x-k8s.io/set-name: workers-old}}
          template:
            metadata: {labels: {cluster.x-k8s.io/set-name: workers-old, pool: workers}}
            spec: *machine

exercise:
  - apply: {file: sound.yaml}
  - patch:
      of: {apiVersion: cluster.x-k8s.io/v1beta1, kind: MachineSet, selector: "sound=true,!machine-template-hash"}
      merge: {spec: {replicas: 2}}
  - patch:
      of: {apiVersion: cluster.x-k8s.io/v1beta1, kind: MachineDeployment, name: deployed}
      merge: {spec: {replicas: 2}}

expect:
  - name: at most one Machine
    always:
      of: {apiVersion: cluster.x-k8s.io/v1beta1, kind: Machine, selector: pool=workers}
      all: size(objects) <= 1
      for: ${{ window }}
  - name: an update to such a selector is refused
    denies:
      object: {apiVersion: cluster.x-k8s.io/v1beta1, kind: MachineSet, metadata: {name: idle}, spec: *misnamed}
  - name: a MachineDeployment that names another deployment is refused
    denies:
      object:
        apiVersion: cluster.x-k8s.io/v1beta1
        kind: MachineDeployment
        metadata: {name: workers}
        spec:
          clusterName: demo
          replicas: 1
          selector: {matchLabels: {cluster.x-k8s.io/deployment-name: workers-old}}
          template:
            metadata: {labels: {cluster.x-k8s.io/deployment-name: workers-old}}
            spec: *machine

keep:
  - name: four correct MachineSets scale to two Machines each
    eventually:
      of: {apiVersion: cluster.x-k8s.io/v1beta1, kind: MachineSet, selector: sound=true}
      with:
        machines: &machines {apiVersion: cluster.x-k8s.io/v1beta1, kind: Machine, selector: sound=true}
      all: >-
        size(objects) == 4 && size(machines) == 8 && objects.all(set,
          size(machines.filter(m, m.metadata.ownerReferences[0].uid == set.metadata.uid)) == 2)
      within: 30s
  - name: their Machines carry the forced labels
    eventually:
      of: *machines
      each: >-
        cel.bind(labels, object.metadata.labels, cel.bind(set, object.metadata.ownerReferences[0].name,
          labels['cluster.x-k8s.io/cluster-name'] == 'demo' &&
          (size(set) > 63 ? labels['cluster.x-k8s.io/set-name'].matches('^hash_.{6}_z$') : labels['cluster.x-k8s.io/set-name'] == set) &&
          labels[?'cluster.x-k8s.io/deployment-name'].orValue('') == (set.startsWith('deployed-') ? 'deployed' : '')))
      within: 30s
