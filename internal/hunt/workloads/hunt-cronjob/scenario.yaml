apiVersion: relapse/v1
kind: Scenario
name: hunt-cronjob
summary: A CronJob that is due starts its Job, and is deleted.
subject: kube-controller-manager

# It is due once a year and last ran over a year ago, so no run waits for the clock.
setup:
  - apply:
      object:
        apiVersion: batch/v1
        kind: CronJob
        metadata: {name: backup}
        spec:
          schedule: "@yearly"
          concurrencyPolicy: Forbid
          suspend: true
          jobTemplate:
            spec:
              template:
                spec:
                  restartPolicy: Never
                  containers: [{name: backup, image: "registry.k8s.io/pause:3.10.1"}]
  - patch:
      of: &cronjob {apiVersion: batch/v1, kind: CronJob, name: backup}
      subresource: status
      merge: {status: {lastScheduleTime: "${{ now - 8800h }}"}}

exercise:
  - patch: {of: *cronjob, merge: {spec: {suspend: false}}}
  - wait: {of: {apiVersion: v1, kind: Pod}, all: size(objects) == 1, within: 1m}
  - delete: {of: *cronjob}
