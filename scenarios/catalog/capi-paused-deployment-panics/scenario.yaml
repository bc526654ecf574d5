apiVersion: relapse/v1
kind: Scenario
name: capi-paused-deployment-panics
summary: A paused MachineDeployment with a new template panics its controller at every reconcile, and no longer scales.
incident: https://github.com/kubernetes-sigs/cluster-api/pull/13827
labels: [capi, admission]
subject: cluster-api
needs: [cluster-api]
maxObjects: 5000 # each panic adds a stack trace to the log
params:
  capiVersion: v1.13.6

setup:
  - apply: {file: ../capi-set-name-selector/cluster.yaml}
  - apply:
      object:
        apiVersion: cluster.x-k8s.io/v1beta1
        kind: MachineDeployment
        metadata: {name: workers}
        spec:
          clusterName: demo
          replicas: 1
          selector: {matchLabels: {pool: workers}}
          template:
            metadata: {labels: {pool: workers}}
            spec:
              clusterName: demo
              bootstrap: {dataSecretName: none}
              infrastructureRef: {apiVersion: infrastructure.cluster.x-k8s.io/v1beta1, kind: StubMachineTemplate, name: small}
  - wait:
      of: &machines {apiVersion: cluster.x-k8s.io/v1beta1, kind: Machine, selector: pool=workers}
      all: size(objects) == 1
      within: 1m

guard:
  - apply: {file: policy.yaml}

fault:
  - patch:
      of: &deployment {apiVersion: cluster.x-k8s.io/v1beta1, kind: MachineDeployment, name: workers}
      merge: {spec: {paused: true, replicas: 2, template: {spec: {failureDomain: "2"}}}}

exercise:
  # The same change, less the template.
  - patch: {of: *deployment, merge: {spec: {paused: true, replicas: 2}}}

expect:
  - name: the controller does not panic
    always:
      of: {log: cluster-api}
      all: "!objects.exists(line, line.text.contains('Observed a panic'))"
      for: reconcile
  - name: the paused deployment scales to two Machines
    eventually:
      of: *machines
      all: size(objects) == 2
      baseline: false
      within: 15s
