# A tool for each client scenario of the conformance suite that makes a call, named after it.
apiVersion: toolgate/v1
kind: Upstream
name: suite
url: ${SUITE_URL}
timeout: 60s
---
apiVersion: toolgate/v1
kind: Tool
name: tools_call
description: Add two numbers.
readOnly: true
requires: {capabilities: [peer.read], dataScopes: [peer:read]}
target: {upstream: suite, tool: add_numbers, arguments: {a: 5, b: 3}}
projection: text
---
apiVersion: toolgate/v1
kind: Tool
name: sse-retry
description: Get an answer from a stream that closes half way.
readOnly: true
requires: {capabilities: [peer.read], dataScopes: [peer:read]}
target: {upstream: suite, tool: test_reconnection}
projection: text
