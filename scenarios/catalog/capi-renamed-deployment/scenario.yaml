apiVersion: relapse/v1
kind: Scenario
name: capi-renamed-deployment
summary: A MachineDeployment copied under a new name keeps the old one in its selector, and makes Machines without end.
incident: https://github.com/outscale/cluster-api-provider-outscale/issues/543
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
        kind: MachineDeployment
        metadata: {name: md-0}
        spec: &original
          clusterName: demo
          replicas: 1
          selector: {matchLabels: {cluster.x-k8s.io/deployment-name: md-0}}
          template:
            metadata: {labels: {cluster.x-k8s.io/deployment-name: md-0}}
            spec: &machine
              clusterName: demo
              bootstrap: {dataSecretName: none}
              infrastructureRef: {apiVersion: infrastructure.cluster.x-k8s.io/v1beta1, kind: StubMachineTemplate, name: small}
  - wait:
      of: &original-machines {apiVersion: cluster.x-k8s.io/v1beta1, kind: Machine, selector: cluster.x-k8s.io/deployment-name=md-0}
      all: size(objects) == 1
      within: 1m

guard:
  - apply: {file: ../capi-set-name-selector/policy.yaml}

fault:
  - apply:
      object: {apiVersion: cluster.x-k8s.io/v1beta1, kind: MachineDeployment, metadata: {name: md-0-red}, spec: *original}
  # The window opens once the copy has been refused, or the controller is at work on it.
  - wait:
      of: &copied-machines {apiVersion: cluster.x-k8s.io/v1beta1, kind: Machine, selector: cluster.x-k8s.io/deployment-name=md-0-red}
      with:
        copies: {apiVersion: cluster.x-k8s.io/v1beta1, kind: MachineDeployment, name: md-0-red}
      all: size(copies) == 0 || size(objects) > 0
      within: 1m

exercise:
  # The same copy, with its labels corrected.
  - apply:
      object:
        apiVersion: cluster.x-k8s.io/v1beta1
        kind: MachineDeployment
        metadata: {name: md-0-blue}
        spec:
          clusterName: demo
          replicas: 1
          selector: {matchLabels: {cluster.x-k8s.io/deployment-name: md-0-blue}}
          template:
            metadata: {labels: {cluster.x-k8s.io/deployment-name: md-0-blue}}
            spec: *machine

expect:
  - name: the copy has no more Machines than it asks for
    always:
      of: *copied-machines
      all: size(objects) <= 1
      for: reconcile

keep:
  - name: the original keeps its Machine
    preserved:
      of: *original-machines
      value: has(object.metadata.deletionTimestamp)
  - name: a corrected copy gets one Machine
    eventually:
      of: {apiVersion: cluster.x-k8s.io/v1beta1, kind: Machine, selector: cluster.x-k8s.io/deployment-name=md-0-blue}
      all: size(objects) == 1
      within: 30s
