# deploy/release fills in what is in capitals.
apiVersion: krew.googlecontainertools.github.com/v1alpha2
kind: Plugin
metadata:
  name: ejob
spec:
  version: vVERSION
  homepage: PROJECT_URL
  shortDescription: Run a command in many pods and group the answers
  description: |
    Runs an ephemeral container in every pod of a selector or workload, a few at
    a time and without restarting them, and shows the answers grouped, so that
    the odd ones stand out.
  caveats: |
    Without the ejob operator in the cluster, pass --local.
    An ephemeral container stays in its pod's spec until the pod is replaced.
  platforms:
    - selector:
        matchLabels: {os: linux, arch: amd64}
      uri: PROJECT_URL/releases/download/vVERSION/ejob-VERSION-linux-amd64.tar.gz
      sha256: SHA256-linux-amd64
      bin: kubectl-ejob
      files: [{from: kubectl-ejob, to: .}, {from: LICENSE, to: .}, {from: NOTICE, to: .}]
    - selector:
        matchLabels: {os: linux, arch: arm64}
      uri: PROJECT_URL/releases/download/vVERSION/ejob-VERSION-linux-arm64.tar.gz
      sha256: SHA256-linux-arm64
      bin: kubectl-ejob
      files: [{from: kubectl-ejob, to: .}, {from: LICENSE, to: .}, {from: NOTICE, to: .}]
    - selector:
        matchLabels: {os: darwin, arch: amd64}
      uri: PROJECT_URL/releases/download/vVERSION/ejob-VERSION-darwin-amd64.tar.gz
      sha256: SHA256-darwin-amd64
      bin: kubectl-ejob
      files: [{from: kubectl-ejob, to: .}, {from: LICENSE, to: .}, {from: NOTICE, to: .}]
    - selector:
        matchLabels: {os: darwin, arch: arm64}
      uri: PROJECT_URL/releases/download/vVERSION/ejob-VERSION-darwin-arm64.tar.gz
      sha256: SHA256-darwin-arm64
      bin: kubectl-ejob
      files: [{from: kubectl-ejob, to: .}, {from: LICENSE, to: .}, {from: NOTICE, to: .}]
