apiVersion: relapse/v1
kind: Scenario
name: nodes-terraform-keeps-labels
summary: Taking node_labels out of a pool's Terraform leaves the labels on the pool, and on every new node.
incident: https://github.com/hashicorp/terraform-provider-azurerm/issues/23281
labels: [nodes, terraform]
subject: terraform-provider-azurerm
needs: [azure, nodes]

setup:
  - terraform:
      module: &module ../nodes-terraform-missing-labels/pool
      vars: {nodes: 1, labels: {role: batch}}

fault:
  - terraform:
      module: *module
      vars: {nodes: 2}

# As az aks nodepool update --labels "" does.
remedy:
  - updatePool: {name: workloadpool, labels: {}}

exercise:
  - terraform:
      module: *module
      vars: {nodes: 3}

expect:
  - name: the pool no longer has the label
    eventually:
      of: {azure: agentPools, name: workloadpool}
      each: "!('role' in object.properties.?nodeLabels.orValue({}))"
      baseline: false
      within: reconcile

keep:
  - name: Terraform still scales the pool, and its nodes are without the label
    eventually:
      of: {apiVersion: v1, kind: Node, selector: agentpool=workloadpool}
      all: size(objects) == 3 && objects.all(n, !('role' in n.metadata.labels))
      within: node-ready
