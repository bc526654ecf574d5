apiVersion: relapse/v1
kind: Scenario
name: other-steps
summary: The steps that no scenario of the released catalog uses. It is only loaded.
needs: [azure, nodes, host-webhooks, control-plane, disposable-nodes]
setup:
  - start:
      command: [sleep, "600"]
      ready: {eventually: {of: {apiVersion: v1, kind: Node}, all: size(objects) > 0}}
fault:
  - slowWebhook: {name: policy, delay: 2s}
  - stopController: {name: kube-scheduler}
  - startController: {name: kube-scheduler}
  - restartController: {name: kube-controller-manager}
  - stopWriter: {name: agent}
  - drainNodes: {pool: work, force: true, uncordon: true}
  - killNode: {pool: work, instances: ["0"]}
  - reviveNode: {pool: work, instances: ["0"]}
  - reimage: {pool: work, instances: ["1"], noWait: true}
expect:
  - name: there are nodes
    always: {of: {apiVersion: v1, kind: Node}, all: size(objects) > 0}
