apiVersion: v2
name: platform
description: One gate between AI clients and your APIs, databases, programs and other MCP servers
type: application
version: 0.1.0
appVersion: "0.1.0"
# The image has no shell, so the pause before a stop needs the `sleep` action.
kubeVersion: ">=1.30.0-0"
