apiVersion: relapse/v1
kind: Scenario
name: hunt-machineset
summary: A MachineSet of Cluster API is scaled from 0 to 1.
subject: cluster-api
needs: [cluster-api]
params: {capiVersion: v1.13.6}

setup:
  - apply: {file: cluster.yaml}
  - wait:
      of: &set {apiVersion: cluster.x-k8s.io/v1beta1, kind: MachineSet, name: workers}
      each: object.?status.?selector.orValue('') != ''
      within: 1m

exercise:
  - patch: {of: *set, merge: {spec: {replicas: 1}}}
  - wait: {of: {apiVersion: cluster.x-k8s.io/v1beta1, kind: Machine}, all: size(objects) == 1, within: 1m}
