# server-memory, with a child and a file for each user.
apiVersion: toolgate/v1
kind: Upstream
name: memory
transport: stdio
command: [mcp-server-memory]
timeout: 60s
env:
  MEMORY_FILE_PATH: ${MEMORY_DIR}/${caller.tenant}.${caller.user}.jsonl
---
apiVersion: toolgate/v1
kind: Tool
name: memory.remember
description: Remember a topic.
readOnly: false
requires: {capabilities: [peer.read], dataScopes: [peer:read]}
parameters:
  type: object
  properties:
    topic: {type: string}
  required: [topic]
target:
  upstream: memory
  tool: create_entities
  arguments:
    entities:
      - {name: "${args.topic}", entityType: topic, observations: [not for the model]}
projection:
  - $.entities[*].name
---
apiVersion: toolgate/v1
kind: Tool
name: memory.recall
description: List the remembered topics.
readOnly: true
requires: {capabilities: [peer.read], dataScopes: [peer:read]}
target: {upstream: memory, tool: read_graph}
projection:
  - $.entities[*].name
