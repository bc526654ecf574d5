apiVersion: relapse/v1
kind: Scenario
name: kubernetes-cronjob-forgets-job
summary: When the reply to a Job's create is lost, its CronJob never lists it as active, and runs a second one despite Forbid.
incident: https://github.com/kubernetes/kubernetes/issues/136918
labels: [kubernetes, api-fault, admission]
subject: kube-controller-manager
needs: [nodes, simulated-kubelets]

setup:
  - apply:
      object:
        apiVersion: batch/v1
        kind: CronJob
        metadata: {name: backup}
        spec:
          schedule: "@every 5s"
          concurrencyPolicy: Forbid
          suspend: true
          jobTemplate:
            spec:
              template:
                metadata:
                  annotations: {simulate.relapse/run-for: 24h}
                spec:
                  restartPolicy: Never
                  containers: [{name: backup, image: "registry.k8s.io/pause:3.10.1"}]

guard:
  - apply: {file: quota.yaml}

fault:
  - injectAPIFault: {client: kube-controller-manager, kind: loseReply, resource: jobs, verb: create, count: 1}
  - patch: {of: {apiVersion: batch/v1, kind: CronJob, name: backup}, merge: {spec: {suspend: false}}}

expect:
  # A Job is named after its minute, so the second comes with the first retry in the next minute.
  - name: one backup runs at a time
    always: {of: &pods {apiVersion: v1, kind: Pod}, all: size(objects) <= 1, for: 2m}

keep:
  - name: the backup runs
    eventually: {of: *pods, each: object.status.phase == 'Running', within: 1m}
