apiVersion: relapse/v1
kind: Scenario
name: network-apply-drops-route-table
summary: Applying a subnet from a configuration that does not mention AKS's route table removes the association.
incident: https://github.com/hashicorp/terraform-provider-azurerm/issues/4719
labels: [network, lost-update]
subject: azure
needs: [azure, azure-emulator]
params:
  from: current
control:
  params: {from: nothing}

setup:
  # The configuration makes the subnet, and knows only its address range.
  - armRequest:
      of: {azure: virtualNetworks}
      path: subnets/workers
      body: {properties: {addressPrefix: 10.230.0.0/24}}
  # AKS then ties its route table to it.
  - armRequest:
      of: {azure: subnets, name: workers}
      from: current
      with:
        routes: {azure: routeTables}
      body: {properties: {routeTable: {id: $(routes)}}}
fault:
  # A later apply, which is only meant to add a service endpoint.
  - armRequest:
      of: {azure: subnets, name: workers}
      from: "${{ from }}"
      body:
        properties:
          addressPrefix: 10.230.0.0/24
          serviceEndpoints: [{service: Microsoft.Storage}]
expect:
  - name: the subnet keeps its route table
    always:
      of: {azure: subnets, name: workers}
      each: has(object.properties.routeTable)
      for: 1s
keep:
  - name: the apply's own change is made
    eventually:
      of: {azure: subnets, name: workers}
      each: object.properties.?serviceEndpoints.orValue([]).exists(e, e.service == "Microsoft.Storage")
      within: reconcile
  - name: the cluster's own subnet is untouched
    preserved:
      of: {azure: subnets, name: aks-subnet}
      value: "[object.properties.?routeTable, object.properties.?networkSecurityGroup]"
      for: 1s
