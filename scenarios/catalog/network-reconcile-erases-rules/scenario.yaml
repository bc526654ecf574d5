apiVersion: relapse/v1
kind: Scenario
name: network-reconcile-erases-rules
summary: A controller reconciles a security group to its own rules, and erases the one that a LoadBalancer Service needs.
incident: https://github.com/kubernetes-sigs/cluster-api-provider-azure/issues/578
labels: [network, lost-update]
subject: azure
needs: [azure, azure-emulator]
params:
  from: current
  ifMatch: "true"
control:
  params: {from: nothing, ifMatch: "false"}

setup:
  # The cloud provider opens a port for a Service.
  - armRequest:
      of: {azure: networkSecurityGroups}
      from: current
      body:
        properties:
          securityRules:
            - name: service-tcp-443
              properties:
                priority: 500
                direction: Inbound
                access: Allow
                protocol: Tcp
                sourceAddressPrefix: Internet
                sourcePortRange: "*"
                destinationAddressPrefix: "*"
                destinationPortRange: "443"
fault:
  # The controller writes the rules that it wants.
  - armRequest:
      of: {azure: networkSecurityGroups}
      from: "${{ from }}"
      ifMatch: "${{ ifMatch }}"
      body:
        location: "${{ region }}"
        properties:
          securityRules:
            - name: allow-ssh
              properties:
                priority: 100
                direction: Inbound
                access: Allow
                protocol: Tcp
                sourceAddressPrefix: VirtualNetwork
                sourcePortRange: "*"
                destinationAddressPrefix: "*"
                destinationPortRange: "22"
expect:
  - name: the Service's rule stays
    preserved:
      of: {azure: securityRules, name: service-tcp-443}
      value: object.properties
      for: 1s
keep:
  - name: the controller's own rule is written
    eventually:
      of: {azure: securityRules}
      all: objects.exists(rule, rule.name == "allow-ssh")
      within: reconcile
