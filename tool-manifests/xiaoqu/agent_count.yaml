# yaml-language-server: $schema=../../schemas/manifest.schema.json
apiVersion: toolgate/v1
kind: Tool
name: xiaoqu.agent_count
description: Count the sales agents that the caller may see.
readOnly: true
requires:
  capabilities: [xiaoqu.read]
  dataScopes: [agent:read]
target:
  upstream: xiaoqu
  tool: agent.count
  arguments:
    tenantId: ${caller.tenant}
projection: # the name of this field is an assumption: adapt it to your deployment
  - $.count
