apiVersion: v2
name: aiops
description: From alerts to a root cause, a verified fix and a runbook.
version: 0.2.0
appVersion: 0.2.0
kubeVersion: ">=1.27.0-0"
