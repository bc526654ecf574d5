apiVersion: relapse/v1
kind: Scenario
name: network-preflight-stops-scale-up
summary: The command relapse preflight stops a pipeline before the scale-up that would fail the cluster, and names the subnets at risk.
incident: https://github.com/Azure/AKS/issues/349
labels: [network]
subject: azure
needs: [azure, azure-emulator, nodes]

setup:
  - setProvider: {subnets: regenerate}
  - armRequest:
      of: {azure: virtualNetworks}
      path: subnets/firewall
      body: {properties: {addressPrefix: 10.230.0.0/24}}
  - armRequest:
      path: Microsoft.Network/networkInterfaces/firewall
      with:
        subnet: {azure: subnets, name: firewall}
      body:
        location: "${{ region }}"
        properties:
          ipConfigurations:
            - name: inside
              properties: {subnet: {id: $(subnet)}}
  - armRequest:
      of: {azure: virtualNetworks}
      path: subnets/spare
      body: {properties: {addressPrefix: 10.230.1.0/24}}
guard:
  - preflight: {command: [relapse, preflight]}
fault:
  - scalePool: {name: system, count: 2}
    mayFail: [InUseSubnetCannotBeDeleted, PreflightFailed]
exercise:
  # With the subnets out of the way, the same scale-up must go through.
  - armRequest: {method: DELETE, of: {azure: networkInterfaces, name: firewall}}
  - armRequest: {method: DELETE, of: {azure: subnets, name: firewall}}
  - armRequest: {method: DELETE, of: {azure: subnets, name: spare}}
  - scalePool: {name: system, count: 2}
expect:
  - name: the cluster does not fail
    always:
      of: {azure: managedClusters}
      each: object.properties.provisioningState != "Failed"
      for: 1s
keep:
  - name: the refusal names both subnets, and not the cluster's own
    eventually:
      of: {apiVersion: v1, kind: Event}
      all: >-
        objects.exists_one(e, e.reason == "PreflightFailed" &&
          e.message.contains("firewall") && e.message.contains("spare") && !e.message.contains("aks-subnet"))
      within: reconcile
  - name: the scale-up gives two nodes
    eventually:
      of: {apiVersion: v1, kind: Node, selector: agentpool}
      all: size(objects) == 2
      within: reconcile
