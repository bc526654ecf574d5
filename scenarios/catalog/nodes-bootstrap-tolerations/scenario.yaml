apiVersion: relapse/v1
kind: Scenario
name: nodes-bootstrap-tolerations
summary: On a cluster with only a CriticalAddonsOnly pool, the taint webhook's certificate Job never starts.
incident: https://github.com/cilium/cilium/issues/19788
labels: [nodes, admission]
subject: webhook/kubemod-mutating-webhook-configuration
needs: [azure, simulated-kubelets, host-webhooks]

setup:
  - createPool: {name: critical, mode: System, count: 1, taints: ["CriticalAddonsOnly=true:NoSchedule"]}
  - deletePool: {name: system}
  - apply: {file: kubemod.yaml}
  - serveWebhook:
      name: kubemod-mutating-webhook-configuration
      rules: [{operations: [CREATE], resources: [nodes]}]
      failurePolicy: Ignore
      addTaint: node.cilium.io/agent-not-ready=true:NoSchedule
      backedBy: {deployment: kubemod-operator, jobs: [kubemod-crt-job]}
  - wait:
      of: {apiVersion: apps/v1, kind: Deployment, name: kubemod-operator}
      each: object.status.?availableReplicas.orValue(0) == 1
      within: pod-ready

guard:
  - patch:
      of: {apiVersion: batch/v1, kind: Job, name: kubemod-crt-job}
      merge:
        spec:
          template: &tolerant
            spec:
              tolerations: [{key: CriticalAddonsOnly, operator: Exists, effect: NoSchedule}]
  - patch:
      of: {apiVersion: batch/v1, kind: CronJob, name: kubemod-crt-cron-job}
      merge: {spec: {jobTemplate: {spec: {template: *tolerant}}}}

fault:
  - patch:
      of: {apiVersion: batch/v1, kind: Job, name: kubemod-crt-job}
      merge: {spec: {suspend: false}}
  # The Job has either done its work or been turned away by the scheduler.
  - wait:
      of: {apiVersion: v1, kind: Pod, selector: job-name=kubemod-crt-job}
      with:
        jobs: {apiVersion: batch/v1, kind: Job, name: kubemod-crt-job}
      each: >-
        jobs.exists(j, j.status.?succeeded.orValue(0) > 0) ||
        object.status.?conditions.orValue([]).exists(c, c.type == 'PodScheduled' && c.status == 'False')
      within: pod-ready
  - scalePool: {name: critical, count: 2}

exercise:
  - apply:
      object:
        apiVersion: v1
        kind: Pod
        metadata: {name: ordinary}
        spec:
          containers: [{name: app, image: "registry.k8s.io/pause:3.10"}]

expect:
  - name: the certificate Job finds a node
    always:
      of: {apiVersion: v1, kind: Pod, selector: job-name=kubemod-crt-job}
      each: "!object.status.?conditions.orValue([]).exists(c, c.type == 'PodScheduled' && c.status == 'False')"
      for: 1s
  - name: the webhook taints every node after the first
    always:
      of: {apiVersion: v1, kind: Node, selector: kubernetes.azure.com/agentpool}
      each: >-
        object.metadata.name.endsWith('vmss000000') ||
        object.spec.?taints.orValue([]).exists(t, t.key == 'node.cilium.io/agent-not-ready')
      for: 1s

keep:
  - name: the monthly renewal tolerates the pool too
    eventually:
      of: {apiVersion: batch/v1, kind: CronJob, name: kubemod-crt-cron-job}
      each: >-
        object.spec.jobTemplate.spec.template.spec.?tolerations.orValue([]).exists(t,
          t.?key.orValue('CriticalAddonsOnly') == 'CriticalAddonsOnly')
      within: reconcile
  - name: ordinary pods still stay off the system pool
    eventually:
      of: {apiVersion: v1, kind: Pod, name: ordinary}
      each: object.status.?conditions.orValue([]).exists(c, c.type == 'PodScheduled' && c.status == 'False')
      within: pod-ready
