# yaml-language-server: $schema=../../../schemas/manifest.schema.json
apiVersion: toolgate/v1
kind: Upstream
name: git
transport: stdio
command: [mcp-server-git, --repository, "${REPOSITORY}"]
vars:
  repository: ${REPOSITORY}
timeout: 30s
---
apiVersion: toolgate/v1
kind: Tool
name: git.log
description: Show the latest commits.
readOnly: true
requires: {capabilities: [git.read], dataScopes: [repository:read]}
parameters:
  type: object
  properties:
    count: {type: integer, minimum: 1, maximum: 50, default: 10}
target:
  upstream: git
  tool: git_log
  arguments:
    repo_path: ${vars.repository}
    max_count: ${args.count}
projection: text
---
apiVersion: toolgate/v1
kind: Tool
name: git.create_branch
description: Create a branch under agent/ from the current one.
readOnly: false
requires: {capabilities: [git.write], dataScopes: [repository:write]}
parameters:
  type: object
  properties:
    topic: {type: string, pattern: "^[a-z0-9-]{1,40}$"}
  required: [topic]
target:
  upstream: git
  tool: git_create_branch
  arguments:
    repo_path: ${vars.repository}
    branch_name: agent/${args.topic}
projection: text
