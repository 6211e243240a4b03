# actionlint does not yet know this image of GitHub's.
self-hosted-runner:
  labels: [xcode-27]
